import unittest

from tally import categories


class Categories(unittest.TestCase):
    def test_a_word_of_the_payee_decides(self):
        self.assertEqual(categories.of("Corner BAKERY"), "food")

    def test_an_unknown_payee_is_other(self):
        self.assertEqual(categories.of("Paper Shop"), "other")
