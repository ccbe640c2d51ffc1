import unittest

from tally import statements


class Statements(unittest.TestCase):
    def test_each_row_is_an_entry(self):
        entries = statements.read("statement.csv")
        self.assertEqual([entry.cents for entry in entries], [450, 102000, 102000, 320, 1200])
