from typing import NamedTuple


class Entry(NamedTuple):
    date: str
    payee: str
    cents: int

    @property
    def month(self):
        return self.date[:7]
