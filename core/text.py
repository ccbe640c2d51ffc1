"""Bytes to text, for files as people save them."""

from core.decoding import damaged_line, encoding_of, up_to_damage, with_lf
from core.errors import Invalid


def decode(data: bytes, name: str = "") -> str:
    """With `\\n` between its lines. Refuses what is not text, by the line where that shows."""
    text = with_lf(up_to_damage(data, encoding_of(data)).removeprefix("\ufeff"))
    if line := damaged_line(text):
        where = f"Line {line} of {name}" if name else f"Line {line}"
        raise Invalid(f"{where} has bytes that are not text. Save the file as UTF-8.")
    return text
