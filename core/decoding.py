"""The steps from a saved file's bytes to text. They need no Django, unlike `core.text`."""

import codecs


def is_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def encoding_of(data: bytes) -> str:
    if is_utf16(data):
        return "utf-16"
    # With a mark, or any other character in UTF-8, a stray byte is damage and not Windows-1252.
    is_western = not data.isascii() and data.decode(errors="ignore").isascii()
    return "cp1252" if is_western else "utf-8"


def up_to_damage(data: bytes, encoding: str) -> str:
    """Bytes that are not text end it with a NUL, for `damaged_line` to find."""
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        return data[: error.start].decode(encoding, "ignore") + "\0"


def damaged_line(text: str) -> int | None:
    return text.count("\n", 0, text.index("\0")) + 1 if "\0" in text else None


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
