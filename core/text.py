"""Bytes to text, for files as people save them."""

import codecs

from core.errors import Invalid


def decode(data: bytes, name: str = "") -> str:
    """With `\\n` between its lines. Refuses what is not text, by the line where that shows."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    # With a mark, or any other character in UTF-8, a stray byte is damage and not Windows-1252.
    if encoding == "utf-8" and data.decode(errors="ignore").isascii():
        encoding = "cp1252"
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        text = data[: error.start].decode(encoding, "ignore") + "\0"
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        where = f"Line {line} of {name}" if name else f"Line {line}"
        raise Invalid(f"{where} has bytes that are not text. Save the file as UTF-8.")
    return text
