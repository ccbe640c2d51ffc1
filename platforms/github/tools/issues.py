"""Tools that read, comment on, update and close an issue. A pull request is one too."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import quote

from pydantic import Field

from core.api import Body
from core.errors import Invalid
from platforms import voice
from platforms.contract import Gone
from platforms.github import wording
from platforms.github.tools import reach, reads, texts, writes
from platforms.github.tools.writes import Kind, Write
from sessions.models import Call, Turn
from sessions.seams import Tool
from sessions.tools.talk import ONE_LINE
from sessions.transcript import Transcript

if TYPE_CHECKING:
    from platforms.github.client import Client

MAX_TEXT_CHARS = 30_000  # It must fit on an approval card.
MAX_READ_BODY_CHARS = 20_000
MAX_READ_COMMENT_CHARS = 4_000
READ_AT_ONCE = 10
# Of dots alone, it would be a step in a path.
Label = Annotated[str, Field(max_length=50, pattern=r"^\.*[^.\x00-\x1f][^\x00-\x1f]*$")]
Login = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,39}$")]


class InRepository(Body):
    repository: str = Field(
        "", max_length=200, description="By default this conversation's, or else your own."
    )


class OfIssue(InRepository):
    number: int | None = Field(None, ge=1, lt=2**31, description="By default this conversation's.")


class Read(OfIssue):
    page: int = Field(1, ge=1, le=1000, description="Of its comments and reviews, oldest first.")


class Comment(OfIssue):
    text: str = Field(max_length=MAX_TEXT_CHARS, pattern=r"\S", description="Markdown.")


class Update(OfIssue):
    title: str | None = Field(None, max_length=wording.MAX_TITLE_CHARS, pattern=ONE_LINE)
    body: str | None = Field(None, max_length=MAX_TEXT_CHARS, description="Replaces all of it.")
    add_labels: list[Label] = Field([], max_length=20)
    remove_labels: list[Label] = Field([], max_length=20)
    assignees: list[Login] | None = Field(None, max_length=10, description="Replaces them.")
    reopen: bool = False


class Close(OfIssue):
    reason: Literal["completed", "not_planned"] = "completed"


def read(transcript: Transcript, turn: Turn, arguments: Read) -> Callable[[], str]:
    session = transcript.session
    chat = reach.find(session, arguments.repository)
    number = reach.number_in(session, chat, arguments.number)
    return reads.later(session, chat, number, partial(retell, number, arguments.page))


def retell(number: int, page: int, client: "Client", chat: str) -> str:
    issue = client.call(chat, "GET", f"/issues/{number}")
    facts = [f"#{number} by {login(issue)}, {issue['state']}: {issue['html_url']}"]
    facts += [f"Labels: {', '.join(label['name'] for label in issue['labels']) or 'none'}"]
    facts += [f"Assignees: {', '.join(a['login'] for a in issue.get('assignees') or []) or 'none'}"]
    paths = [f"/issues/{number}/comments"]
    if issue.get("pull_request"):
        pull = client.call(chat, "GET", f"/pulls/{number}")
        head, kind = pull["head"], "merged pull request" if pull["merged_at"] else "pull request"
        facts += [f"A {kind} from {head['ref']} into {pull['base']['ref']}. Head: {head['sha']}"]
        paths += [f"/pulls/{number}/reviews", f"/pulls/{number}/comments"]
    parts = ["\n".join(facts)]
    if page == 1:
        parts += [texts.cited(f"{issue['title']}\n\n{issue['body'] or ''}", MAX_READ_BODY_CHARS)]
    paging = {"per_page": READ_AT_ONCE, "page": page}
    lists = [client.call(chat, "GET", path, params=paging) for path in paths]
    parts += [retell_comment(comment) for listed in lists for comment in listed]
    if any(len(listed) == READ_AT_ONCE for listed in lists):
        parts += [f"(There may be more: ask for page {page + 1}.)"]
    return "\n\n".join(parts)


def login(item: dict[str, Any]) -> str:
    return str((item["user"] or {}).get("login", "ghost"))


def retell_comment(comment: dict[str, Any]) -> str:
    if "path" in comment:
        line = comment.get("line") or "none (outdated, or on the whole file)"
        what = f"on {comment['path']!r}, line {line}"
    elif "state" in comment:
        what = f"reviewed ({comment['state'].lower()})"
    else:
        what = f"commented at {comment['created_at']}"
    return f"{login(comment)} {what}:\n{texts.cited(comment['body'], MAX_READ_COMMENT_CHARS)}"


def begin(tool: str, transcript: Transcript, turn: Turn, arguments: OfIssue) -> Call:
    chat = reach.find(transcript.session, arguments.repository)
    number = reach.number_in(transcript.session, chat, arguments.number)
    return writes.begin(turn, tool, chat, arguments.model_dump() | {"number": number})


def begin_update(transcript: Transcript, turn: Turn, arguments: Update) -> Call:
    if not arguments.model_dump(exclude_defaults=True, exclude={"number", "repository"}):
        raise Invalid("Say what is to change.")
    return begin("update_issue", transcript, turn, arguments)


def comment(write: Write) -> str:
    path = f"/issues/{write.wanted['number']}/comments"
    text = voice.as_agent(write.chat, write.session.agent, write.wanted["text"]).markdown
    body = {"body": texts.body(write, text)}
    posted = write.find_marked(path) or write.send("POST", path, body)
    return f"Commented: {posted['html_url']}"


def update(write: Write) -> str:
    """Each step can safely be repeated."""
    wanted, path = write.wanted, f"/issues/{write.wanted['number']}"
    issue = write.get(path)
    fields: dict[str, Any] = {"state": "open"} if wanted["reopen"] else {}
    fields |= {"title": wording.one_line(wanted["title"])} if wanted["title"] else {}
    if wanted["body"] is not None:
        fields["body"] = wording.defused(wanted["body"], before=issue["body"] or "")
    fields |= {} if wanted["assignees"] is None else {"assignees": wanted["assignees"]}
    if fields:
        issue = write.send("PATCH", path, fields)
    if wanted["add_labels"]:
        write.send("POST", f"{path}/labels", {"labels": wanted["add_labels"]})
    for label in wanted["remove_labels"]:
        with suppress(Gone):  # It did not have that one.
            write.send("DELETE", f"{path}/labels/{quote(label, safe='')}")
    write.noted = {"changed": [*fields, *(n for n in ("add_labels", "remove_labels") if wanted[n])]}
    # GitHub drops, without a word, anyone who cannot be assigned.
    assigned = {person["login"].lower() for person in issue.get("assignees") or []}
    dropped = ", ".join(name for name in wanted["assignees"] or [] if name.lower() not in assigned)
    return f"Updated: {issue['html_url']}{dropped and f' GitHub would not assign {dropped}.'}"


def close(write: Write) -> str:
    closed = {"state": "closed", "state_reason": write.wanted["reason"]}
    write.noted = {"reason": write.wanted["reason"]}
    issue = write.send("PATCH", f"/issues/{write.wanted['number']}", closed)
    return f"Closed: {issue['html_url']}"


KINDS = {
    "comment_on_issue": Kind("Comment on GitHub", "github.commented", comment),
    "update_issue": Kind("Update an issue", "github.issue_updated", update),
    "close_issue": Kind("Close an issue", "github.issue_closed", close),
}
TOOLS = {
    "read_issue": Tool(
        "An issue or pull request on GitHub, with its comments and reviews.",
        Read,
        read,
        read_only=True,
        is_offered=reach.reads_issues,
        works_untrusted=True,
    ),
    "comment_on_issue": Tool(
        "Comments on an issue or pull request on GitHub. Mentions in it ping nobody.",
        Comment,
        partial(begin, "comment_on_issue"),
        allowed=writes.allowed,
        is_offered=reach.writes_issues,
        works_untrusted=True,
    ),
    "update_issue": Tool(
        "Changes the title, body, labels or assignees of an issue or pull request on GitHub, or "
        "reopens it.",
        Update,
        begin_update,
        allowed=writes.allowed,
        is_offered=reach.writes_issues,
    ),
    "close_issue": Tool(
        "Closes an issue on GitHub, or a pull request without merging it.",
        Close,
        partial(begin, "close_issue"),
        allowed=writes.allowed,
        is_offered=reach.writes_issues,
    ),
}
