"""Tools for release notes: what was merged between two tags, and the notes themselves."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic import Field

from core.errors import NotFound
from platforms import splitting
from platforms.contract import Gone
from platforms.github import wording
from platforms.github.tools import reach, reads, texts, writes
from platforms.github.tools.issues import MAX_READ_BODY_CHARS, InRepository, login
from platforms.github.tools.pulls import checked_ref
from platforms.github.tools.writes import Kind, Write
from sessions.models import Call, Turn
from sessions.seams import Tool
from sessions.tools.talk import ONE_LINE
from sessions.transcript import Transcript

if TYPE_CHECKING:
    from platforms.github.client import Client

COMMITS_A_PAGE = 100
ASKED_AT_ONCE = 5  # So that a page is answered well within a runtime's patience.
MAX_RELEASES = 300
MAX_MENTIONED = 20
MENTIONED = re.compile(r"(?<![\w/&])#(\d{1,9})\b")
BEGINS, ENDS = "<!-- agentconsole:summary -->", "<!-- agentconsole:end -->"


class Between(InRepository):
    from_tag: str = Field(min_length=1, max_length=200, description="The earlier one.")
    to_tag: str = Field(min_length=1, max_length=200, description="It may be a branch.")
    page: int = Field(1, ge=1, le=1000)


class Notes(InRepository):
    tag: str = Field(min_length=1, max_length=200)
    notes: str = Field(max_length=100_000, pattern=r"\S", description="Markdown.")
    above: bool = Field(
        False,
        description="Puts them above the present notes, which stay as they are. What was put there "
        "this way before is replaced.",
    )
    title: str | None = Field(None, max_length=wording.MAX_TITLE_CHARS, pattern=ONE_LINE)


def between(transcript: Transcript, turn: Turn, arguments: Between) -> Callable[[], str]:
    session = transcript.session
    checked_ref(arguments.from_tag, "from_tag")
    checked_ref(arguments.to_tag, "to_tag")
    chat = reach.find(session, arguments.repository)
    return reads.later(session, chat, None, partial(list_merged, arguments))


def list_merged(wanted: Between, client: "Client", chat: str) -> str:
    """Each commit is asked about: neither a squash nor a rebase need name its pull request."""
    earlier, later, page = wanted.from_tag, wanted.to_tag, wanted.page
    path = f"/compare/{quote(earlier, safe='')}...{quote(later, safe='')}"
    try:
        found = client.call(chat, "GET", path, params={"per_page": COMMITS_A_PAGE, "page": page})
    except Gone:
        raise NotFound(f"{earlier} or {later} does not exist, or they share no history.") from None
    if not (total := found["total_commits"]):
        return f"{later} has no commit that {earlier} lacks. The earlier tag comes first."
    paths = [f"/commits/{commit['sha']}/pulls" for commit in found["commits"]]
    with ThreadPoolExecutor(ASKED_AT_ONCE) as pool:
        pulls = list(chain.from_iterable(pool.map(partial(client.call, chat, "GET"), paths)))
    # In a fork, GitHub also names those of the repository that it was forked from.
    own = (pull for pull in pulls if str(pull["base"]["repo"]["id"]) == chat)
    merged = {pull["number"]: line_for(pull) for pull in own if pull["merged_at"]}
    lines = [f"Oldest first, for {len(paths)} of {total} commits:", *(merged.values() or ["None."])]
    if page * COMMITS_A_PAGE < total:
        lines += [f"(There are more: ask for page {page + 1}. It may repeat some of these.)"]
    return "\n".join(lines)


def line_for(pull: dict[str, Any]) -> str:
    labels = "".join(f" [{label['name']}]" for label in pull["labels"])
    text = f"{pull['title']}\n{wording.visible(pull['body'] or '')}"
    text = text.replace(f"{pull['base']['repo']['html_url']}/issues/", "#")
    numbers = list(dict.fromkeys(MENTIONED.findall(text)))[:MAX_MENTIONED]
    mentions = f" (mentions #{', #'.join(numbers)})" if numbers else ""
    return f"#{pull['number']} by {login(pull)}{labels}: {pull['title']}{mentions}"


def begin(transcript: Transcript, turn: Turn, arguments: Notes) -> Call:
    checked_ref(arguments.tag, "tag")
    chat = reach.find(transcript.session, arguments.repository)
    return writes.begin(turn, "edit_release_notes", chat, arguments.model_dump())


def find_release(write: Write, tag: str) -> Any:
    try:
        return write.get(f"/releases/tags/{quote(tag, safe='')}")
    except Gone:  # A draft is found only in the list.
        for release in write.client.pages(write.chat.remote_id, "/releases", most=MAX_RELEASES):
            if release["tag_name"] == tag:
                return release
    raise NotFound(f"There is no release with the tag {tag}.")


def put_above(summary: str, present: str) -> str:
    """The changelog is not defused: GitHub makes its list of contributors from those mentions."""
    before, _, rest = present.partition(BEGINS)
    if ENDS in rest:
        present = before + rest.rpartition(ENDS)[2].lstrip("\r\n")
    return f"{BEGINS}\n\n{splitting.closed(summary)}\n\n{ENDS}\n\n{present}"


def edit(write: Write) -> str:
    wanted = write.wanted
    release = find_release(write, wanted["tag"])
    # GitHub keeps no earlier notes, so the transcript does, where its readers may see them.
    is_public = write.chat.is_world_readable and not release["draft"]
    if "before" not in write.row.progress and (is_public or reach.is_inside(write.session)):
        write.note(before=texts.cited(release.get("body"), MAX_READ_BODY_CHARS))
    notes = wording.defused(wanted["notes"])
    notes = put_above(notes, release.get("body") or "") if wanted.get("above") else notes
    fields = {"tag_name": wanted["tag"], "body": notes}
    fields |= {"name": wording.one_line(wanted["title"])} if wanted["title"] else {}
    release = write.send("PATCH", f"/releases/{release['id']}", fields)
    write.noted, before = {"tag": wanted["tag"]}, write.row.progress.get("before")
    return f"Edited: {release['html_url']}" + (f"\n\nThe notes were:\n{before}" if before else "")


KINDS = {"edit_release_notes": Kind("Edit release notes", "github.release_edited", edit)}
TOOLS = {
    "list_pull_requests": Tool(
        "The pull requests that were merged between two tags of a repository on GitHub, with the "
        "issues that each mentions.",
        Between,
        between,
        read_only=True,
        is_offered=reach.has_grant,
    ),
    "edit_release_notes": Tool(
        "Replaces the notes of a release on GitHub, or puts a summary above them. It makes and "
        "publishes no release.",
        Notes,
        begin,
        allowed=writes.allowed,
        is_offered=reach.has_write_grant,
    ),
}
