import unittest

from tally.entries import Entry


class Entries(unittest.TestCase):
    def test_an_entry_knows_its_month(self):
        self.assertEqual(Entry("2025-03-02", "Corner Bakery", 450).month, "2025-03")
