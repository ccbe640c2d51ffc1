"""A prompt with `{{ name }}` placeholders. What fills one is marked as code, so it is data: it is
not read as a template again, mentions nobody and is no command.
"""

import re

from core.errors import Invalid
from core.markdown import code_span, escaped, fenced
from triggers.actions.fields import MAX_LINE_CHARS, Field

PLACEHOLDER = re.compile(r"\{\{\s*([\w-]+)\s*\}\}")
NOT_GIVEN = "(not given)"


def placeholders(prompt: str) -> list[str]:
    return [name.lower() for name in PLACEHOLDER.findall(prompt)]


def check(prompt: str, fields: list[Field]) -> None:
    names = [field.name for field in fields]
    if unknown := [name for name in placeholders(prompt) if name not in names]:
        known = f"Its fields are {', '.join(names)}." if names else "It has no fields."
        raise Invalid(f"The prompt names {{{{ {unknown[0][:40]} }}}}. {known}", "prompt")


def as_data(text: str) -> str:
    is_short = len(text) <= MAX_LINE_CHARS and text.splitlines() == [text]
    return code_span(text) if is_short else f"\n\n{fenced(text, 'text')}\n\n"


def fill(prompt: str, fields: list[Field], pieces: dict[str, str]) -> str:
    """A field that the prompt does not name follows it, under its label."""
    filled = PLACEHOLDER.sub(lambda found: pieces.get(found[1].lower(), NOT_GIVEN), prompt)
    left_over = pieces.keys() - set(placeholders(prompt))
    rest = [f"{escaped(f.caption)}: {pieces[f.name]}" for f in fields if f.name in left_over]
    return "\n\n".join(part.strip() for part in [filled, *rest])
