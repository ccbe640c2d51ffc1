import csv
from pathlib import Path

from tally import money
from tally.entries import Entry


def read(path):
    rows = csv.DictReader(Path(path).read_text().splitlines())
    return [Entry(row["date"], row["payee"], money.parse(row["amount"])) for row in rows]
