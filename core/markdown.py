"""Markdown from people and agents. Raw HTML stays text, and no image is fetched from anywhere."""

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from django.utils.html import format_html
from django.utils.safestring import SafeString

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_HIGHLIGHTED_CHARS = 20_000
# Each that is never closed costs the parser a tenth of a millisecond.
MAX_BRACKETS = 10_000
BOXES = {"[ ] ": "☐ ", "[x] ": "☑ "}
FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")


def render(text: str) -> SafeString:
    if text.count("[") > MAX_BRACKETS:
        return format_html('<p class="lines">{}</p>', text)
    return SafeString(parser().render(text))


@cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("js-default", {"breaks": True, "highlight": highlight}).disable("image")
    markdown.core.ruler.push("boxes", draw_boxes)
    markdown.add_render_rule("link_open", open_link)
    markdown.add_render_rule("th_open", open_cell)
    markdown.add_render_rule("td_open", open_cell)
    return markdown


def draw_boxes(state: Any) -> None:
    """For a list of tasks. As characters, they need no markup and survive copying."""
    for item, inline in zip(state.tokens, state.tokens[2:], strict=False):
        if item.type == "list_item_open" and (box := BOXES.get(inline.content[:4].lower())):
            first = (inline.children or [None])[0]
            if first and first.type == "text":
                first.content, item.attrs = box + first.content[4:], {"class": "task"}


def open_link(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    address = tokens[index].attrs["href"]
    if not address.lower().startswith(("https://", "http://", "mailto:")):
        # Such as a path in the worktree, which would lead nowhere in the console.
        tokens[index].attrs = {"title": address}
        return renderer.renderToken(tokens, index, options, env)
    # The target also keeps htmx from loading the link into the console.
    tokens[index].attrs.update(target="_blank", rel="noopener noreferrer nofollow")
    return renderer.renderToken(tokens, index, options, env)


def open_cell(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    # The content security policy forbids inline styles.
    if style := tokens[index].attrs.pop("style", None):
        tokens[index].attrs["class"] = style.replace("text-align:", "align-")
    return renderer.renderToken(tokens, index, options, env)


def highlight(code: str, language: str, attributes: str) -> str:
    """An empty answer leaves the escaping to the parser."""
    lexer = (
        find_lexer(language.lower()) if language and len(code) <= MAX_HIGHLIGHTED_CHARS else None
    )
    if lexer is None:
        return ""
    import pygments
    from pygments.formatters.html import HtmlFormatter

    return str(pygments.highlight(code, lexer, HtmlFormatter(nowrap=True, classprefix="t-")))


def find_lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name

    # Asking Pygments for a name that it lacks makes it scan every installed package for plugins.
    return get_lexer_by_name(language, stripnl=False) if language in languages() else None


@cache
def languages() -> frozenset[str]:
    from pygments.lexers import get_all_lexers

    return frozenset(alias for _, aliases, *_ in get_all_lexers(plugins=False) for alias in aliases)


def fence_after(line: str, fence: str) -> str:
    """The line that opened the code block which is still open after `line`, or ""."""
    marker = FENCE.match(line)
    if marker is None:
        return fence
    opening = FENCE.match(fence)
    if opening is None:
        return line.rstrip()
    return "" if marker[1].startswith(opening[1]) and line.strip() == marker[1] else fence


def open_fence(text: str) -> str:
    fence = ""
    for line in text.split("\n"):
        fence = fence_after(line, fence)
    return fence


def next_paragraph(text: str) -> int | None:
    """Where the second part of `text` starts that can be rendered without the first."""
    position, fence, after_blank, has_content = 0, "", False, False
    for line in text.split("\n"):
        # An indented line may still belong to the list item above it.
        if after_blank and has_content and not fence and line[:1].strip():
            return position
        fence = fence_after(line, fence)
        after_blank = not line.strip()
        has_content = has_content or not after_blank
        position += len(line) + 1
    return None


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in `text` can close."""
    fence = ticks_around(text).ljust(3, "`")
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code_span(text: str) -> str:
    ticks = ticks_around(text)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def ticks_around(text: str) -> str:
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))


def own_words(text: str) -> str:
    """What the writer says themselves: the text without its code and block quotes."""
    depth, pieces = 0, []
    for token in parser().parse(text):
        depth += token.nesting if token.tag == "blockquote" else 0
        if token.children and not depth:
            pieces += [part.content if part.type == "text" else " " for part in token.children]
            pieces.append("\n")
    return "".join(pieces)


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.strip().splitlines())


def escaped(text: str) -> str:
    """Markdown that shows just this text."""
    return re.sub(r"[\\`*_\[\]<>~|#&]", r"\\\g<0>", text)
