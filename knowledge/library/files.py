"""A page as a Markdown file with front matter, and back."""

import re
from dataclasses import dataclass
from typing import Any

from agents.skills.engine import front_matter, markdown
from core.errors import Invalid, TooLarge
from core.text import decode
from knowledge.library import pages, paths
from knowledge.library.models import MAX_TEXT_CHARS, Audience, Page, Writing

MAX_FILE_BYTES = 4 * (MAX_TEXT_CHARS + front_matter.MAX_CHARS)
OWN_FIELDS = ("title", "audience", "owners")


@dataclass
class PageFile:
    path: str
    is_draft: bool
    title: str
    text: str
    is_external: bool
    owners: list[str]
    other_fields: dict[str, Any]


def first_heading(text: str) -> str:
    first = next((line for line in markdown.lines(text) if line.text.strip()), None)
    found = markdown.heading(first) if first else None
    return found[1] if found and found[0] == 1 else ""


def read(name: str, data: bytes) -> PageFile:
    if len(data) > MAX_FILE_BYTES:
        raise TooLarge(f"A page has at most {MAX_TEXT_CHARS:,} characters. Split it.")
    stem = paths.EXTENSION.sub("", name)
    is_draft = stem.lower().endswith(paths.DRAFT)
    path = paths.clean(stem[: -len(paths.DRAFT)] if is_draft else stem)
    text = decode(data)
    if not text.strip():  # As a failed copy leaves it. It would blank the page.
        raise Invalid("The file is empty.")
    document = front_matter.parse(text)
    if document.fault:
        has_line = re.search(r"on line \d", document.fault)
        raise Invalid(document.fault if has_line else f"Line 1: {document.fault}")
    own = {key.lower(): value for key, value in document.fields.items()}
    given = own.get("title") if isinstance(own.get("title"), str | int) else ""
    title = str(given).strip() or first_heading(document.body) or path.rpartition("/")[2]
    owners = own.get("owners", [])
    return PageFile(
        path,
        is_draft,
        *pages.clean(title, document.body),
        is_external=str(own.get("audience")).strip().lower() == Audience.EXTERNAL,
        owners=[str(o).strip().lower() for o in (owners if isinstance(owners, list) else [owners])],
        other_fields={k: v for k, v in document.fields.items() if k.lower() not in OWN_FIELDS},
    )


def write(page: Page, writing: Writing) -> str:
    own = {"title": writing.title, "audience": page.audience, "owners": pages.owner_emails(page)}
    return front_matter.join(own | page.front_matter, f"\n{writing.text}\n")
