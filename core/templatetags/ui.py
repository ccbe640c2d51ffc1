"""Tags and filters that every template may use."""

import json
import re
import zlib
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from lucide.templatetags.lucide import lucide

from core import markdown

register = template.Library()
register.filter("markdown", markdown.render)

AVATAR_COLOURS = 8
ARGUMENT_NAME = re.compile(r"\w[\w .-]*")
DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk"}


@register.simple_tag
@cache
def icon(name: str) -> str:
    return str(lucide(name, size=15, aria_hidden="true", **{"class": "icon"}))


@register.simple_tag
@lru_cache(maxsize=1024)
def avatar(name: str, shape: str = "agent") -> SafeString:
    colour = zlib.crc32(name.encode()) % AVATAR_COLOURS
    html = '<span class="avatar {} colour-{}" aria-hidden="true">{}</span>'
    return format_html(html, shape, colour, name[:1].upper())


@register.filter
def when(moment: datetime | str | None, style: str = "full") -> str:
    """The browser writes it in the reader's zone: as "clock", "age", "ago", "left" or "full"."""
    if not moment:
        return ""
    stamp = moment if isinstance(moment, str) else moment.isoformat(timespec="seconds")
    return format_html('<local-time datetime="{}" format="{}"></local-time>', stamp, style)


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes = int(seconds // 60)
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@register.filter
def money(dollars: float | None) -> str:
    return "<$0.01" if dollars and dollars < 0.005 else f"${dollars or 0:,.2f}"


@register.filter
def compact(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1000:.3g}k" if count < 999_500 else f"{count / 1e6:.3g}M"


@register.filter
def exact(text: str) -> str:
    """Spells out characters that could hide or reorder what a reader is asked to approve."""
    return "".join(c if c.isprintable() or c in "\n\t" else f"\\u{ord(c):04x}" for c in text)


@register.filter
def input_in_words(operation: dict[str, Any]) -> str:
    """A tool's arguments, one to a line. Text is indented so that it cannot pass for another."""
    text: str = operation["input"]
    try:
        arguments = json.loads(text) if operation["tool_kind"] in ("execute", "mcp") else None
    except (ValueError, RecursionError):
        return text
    if not isinstance(arguments, dict) or not all(map(ARGUMENT_NAME.fullmatch, arguments)):
        return text
    lines = []
    for name, value in arguments.items():
        is_bare = isinstance(value, str) and value.strip()
        shown = value if is_bare else json.dumps(value, ensure_ascii=False)
        if not is_bare and len(shown) > 80:
            shown = json.dumps(value, ensure_ascii=False, indent=2)
        gap = "\n" if "\n" in shown else " "
        lines.append(f"{name}:{gap}{shown}".replace("\n", "\n    "))
    return "\n".join(lines)


@register.filter
def diff_lines(patch: str) -> SafeString:
    lines = exact(patch.replace("\r\n", "\n")).removesuffix("\n").split("\n")
    rows = ((DIFF_LINES.get(line[:1], "same"), line) for line in lines)
    return format_html_join("", '<span class="{}">{}\n</span>', rows)


@register.filter
def bars(values: list[int]) -> SafeString:
    """Those of a chart 16 high. A template's loop would be most of a long list's time."""
    highest = max(*values, 1)
    heights = [max(1, round(16 * value / highest)) for value in values]
    return SafeString(
        "".join(
            f'<rect x="{index * 6}" y="{16 - height}" width="4" height="{height}" rx="1" />'
            for index, height in enumerate(heights)
        )
    )
