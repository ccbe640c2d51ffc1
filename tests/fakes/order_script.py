#!/usr/bin/env python3
"""What the scripted agent hands in as its conversion of the sheets in examples/orders/."""

import csv
import json
import os
import sys
from pathlib import Path

HEADER = ["art. no", "description", "qty", "price each"]

with Path(sys.argv[1]).open(encoding="cp1252", newline="") as sheet:
    rows = [[cell.strip() for cell in row] for row in csv.reader(sheet, delimiter=";")]
if [cell.lower() for cell in rows[2]] != HEADER:
    sys.exit("This is not the layout that I was written for.")

lines = []
for row, (article, _, quantity, price) in enumerate(rows[3:], 4):
    quantity = quantity.removesuffix(" pcs")
    if article and price and quantity.isdecimal():
        each = float(price.strip(" €").replace(".", "").replace(",", "."))
        line = {"row": row, "article": article.upper(), "quantity": int(quantity)}
        lines.append(line | {"unit_price": each})
    elif article and price:
        with Path(os.environ["AGENTCONSOLE_INPUT_FAULTS"]).open("a") as faults:
            faults.write(f"Row {row}: '{quantity}' is no quantity, so the row is left out.\n")
json.dump({"lines": lines}, sys.stdout)
