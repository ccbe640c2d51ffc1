"""Tools that search a repository's issues, and open a new one."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from core.errors import Invalid
from platforms import voice
from platforms.github import shapes, wording
from platforms.github.tools import reach, reads, texts, writes
from platforms.github.tools.issues import MAX_TEXT_CHARS, InRepository, Label
from platforms.github.tools.writes import Kind, Write
from sessions.models import Call, Turn
from sessions.seams import Tool
from sessions.tools.talk import ONE_LINE
from sessions.transcript import Transcript

if TYPE_CHECKING:
    from platforms.github.client import Client

MAX_SEARCHED = 1000
MAX_FOUND = 25


class Find(InRepository):
    query: str = Field(
        max_length=200, pattern=ONE_LINE, description="Words that all occur in its title or text."
    )
    state: Literal["open", "closed", "all"] = "open"


class Open(InRepository):
    title: str = Field(max_length=wording.MAX_TITLE_CHARS, pattern=ONE_LINE)
    body: str = Field("", max_length=MAX_TEXT_CHARS, description="Markdown.")
    labels: list[Label] = Field([], max_length=20)


def find(transcript: Transcript, turn: Turn, arguments: Find) -> Callable[[], str]:
    if not arguments.query.strip():
        raise Invalid("Give a word to look for.", "query")
    chat = reach.find(transcript.session, arguments.repository)
    return reads.later(transcript.session, chat, None, partial(search, arguments))


def search(wanted: Find, client: "Client", chat: str) -> str:
    """Not by GitHub's search, which lags behind new issues and lets a query name any repository."""
    words = wanted.query.casefold().split()
    lines: list[str] = []
    listed = client.pages(chat, "/issues", most=MAX_SEARCHED + 1, state=wanted.state)
    for issue in islice(listed, MAX_SEARCHED):
        text = f"{issue['title']}\n{issue['body'] or ''}".casefold()
        if not issue.get("pull_request") and all(word in text for word in words):
            if len(lines) == MAX_FOUND:
                return "\n".join([*lines, "(There are more: add a word.)"])
            lines.append(f"#{issue['number']} ({issue['state']}): {issue['title']}")
    lines = lines or ["No issue has all of those words."]
    if next(listed, None):
        lines.append(f"(Only the newest {MAX_SEARCHED:,} issues and pull requests were searched.)")
    return "\n".join(lines)


def begin(transcript: Transcript, turn: Turn, arguments: Open) -> Call:
    if not arguments.title.strip():
        raise Invalid("Give it a title.", "title")
    chat = reach.find(transcript.session, arguments.repository)
    return writes.begin(turn, "open_issue", chat, arguments.model_dump())


def open_issue(write: Write) -> str:
    wanted = write.wanted
    since = shapes.iso(write.call.created_at.timestamp() - shapes.CLOCK_SECONDS)
    text = voice.as_agent(write.chat, write.session.agent, wanted["body"]).markdown
    fields = {"title": wording.one_line(wanted["title"]), "body": texts.body(write, text)}
    issue = write.find_marked("/issues", state="all", since=since)
    issue = issue or write.send("POST", "/issues", fields | {"labels": wanted["labels"]})
    write.noted = {"number": issue["number"]}
    return f"Opened issue #{issue['number']}: {issue['html_url']}"


KINDS = {"open_issue": Kind("Open an issue", "github.issue_opened", open_issue)}
TOOLS = {
    "find_issues": Tool(
        "Searches the issues of a repository on GitHub, newest first.",
        Find,
        find,
        read_only=True,
        is_offered=reach.has_grant,
    ),
    "open_issue": Tool(
        "Opens an issue on GitHub. Search first, so as to open none twice.",
        Open,
        begin,
        allowed=writes.allowed,
        is_offered=reach.has_write_grant,
    ),
}
