import re
from datetime import timedelta
from pathlib import Path

from django.utils.module_loading import import_string

DOCS = Path(__file__).parents[2] / "docs"
SIZES = {"byte": 1, "KiB": 2**10, "MB": 10**6, "MiB": 2**20}
# A constant's name says its unit.
UNITS = {
    "_BYTES": SIZES,
    "_KB": {"KiB": 1},
    "_CHARS": {"character": 1},
    "_LENGTH": {"character": 1},
    "SECONDS": {"second": 1},
    "_MINUTES": {"minute": 1},
    "_DAYS": {"day": 1, "": 1},
}


def meant(figure, name, value):
    number, _, unit = figure.replace(",", "").removesuffix("s").partition(" ")
    if isinstance(value, timedelta):
        return timedelta(**{f"{unit}s": int(number)})
    units = next((units for ending, units in UNITS.items() if ending in name), {"": 1})
    return int(number) * units[unit]


def test_each_figure_in_the_table_of_limits_is_its_constants():
    rows = re.findall(r"^\|.*", (DOCS / "limits.md").read_text(), re.MULTILINE)[2:]
    assert len(rows) > 100
    for row in rows:
        *_, figure, name, _ = (cell.strip(" `") for cell in row.split("|"))
        value = import_string(name)
        assert meant(figure, name, value) == value, f"docs/limits.md is out of date: {row}"
