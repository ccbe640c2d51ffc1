import unittest

from tally import money


class Money(unittest.TestCase):
    def test_an_amount_is_read_as_cents(self):
        self.assertEqual(money.parse("1,020.05"), 102005)

    def test_other_text_is_refused(self):
        self.assertRaises(ValueError, money.parse, "a lot")
