import unittest

from tally import totals
from tally.entries import Entry


class Totals(unittest.TestCase):
    def test_entries_are_summed_by_key(self):
        entries = [Entry("2025-04-01", "A", 1), Entry("2025-03-02", "B", 2)] * 2
        found = totals.by(entries, lambda entry: entry.month)
        self.assertEqual(list(found.items()), [("2025-03", 4), ("2025-04", 2)])
