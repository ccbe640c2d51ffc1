import unittest

from tally import duplicates, statements


class Duplicates(unittest.TestCase):
    def test_a_repeated_row_is_kept_once(self):
        entries = duplicates.drop(statements.read("statement.csv"))
        self.assertEqual([entry.cents for entry in entries], [450, 102000, 320, 1200])
