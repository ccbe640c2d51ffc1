import unittest

from tally import tables


class Tables(unittest.TestCase):
    def test_amounts_line_up(self):
        self.assertEqual(tables.draw({"food": 770}), "food            7.70")
