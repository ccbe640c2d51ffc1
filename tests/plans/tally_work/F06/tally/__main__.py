import argparse

from tally import categories, duplicates, statements, tables, totals

KEYS = {"month": lambda entry: entry.month, "category": lambda entry: categories.of(entry.payee)}

parser = argparse.ArgumentParser(prog="tally")
parser.add_argument("statement")
parser.add_argument("--by", choices=KEYS, default="month")
options = parser.parse_args()
print(tables.draw(totals.by(duplicates.drop(statements.read(options.statement)), KEYS[options.by])))
