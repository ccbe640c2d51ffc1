import subprocess
import sys
import unittest


class Command(unittest.TestCase):
    def test_a_statement_is_summed_by_category(self):
        command = [sys.executable, "-m", "tally", "statement.csv", "--by", "category"]
        printed = subprocess.check_output(command, text=True).split()
        self.assertEqual(printed, ["food", "7.70", "other", "12.00", "travel", "1,020.00"])
