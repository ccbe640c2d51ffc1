"""The tool that tells whether a release succeeded, and which stable one came before it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

from pydantic import Field

from core.errors import NotFound
from platforms.contract import Gone
from platforms.github import wording
from platforms.github.shapes import Json
from platforms.github.tools import reach, reads, texts
from platforms.github.tools.issues import MAX_READ_BODY_CHARS, InRepository
from platforms.github.tools.pulls import checked_ref
from platforms.github.tools.releases import MAX_RELEASES
from sessions.models import Turn
from sessions.seams import Tool
from sessions.transcript import Transcript

if TYPE_CHECKING:
    from platforms.github.client import Client

MAX_CHECKS = 500
MAX_LISTED = 50
VERSION = re.compile(r"(?P<prefix>.*?)v?(?P<number>\d+(?:\.\d+)+|\d+$)(?P<suffix>.*)")
UNSTABLE = re.compile(r"alpha|beta|rc|pre|dev|nightly|canary|snapshot|^[ab]\d", re.IGNORECASE)
PASSED = ("success", "neutral", "skipped")
UNFINISHED = ("queued", "in_progress", "waiting", "requested", "pending")


class OfRelease(InRepository):
    tag: str = Field(min_length=1, max_length=200)


def read(transcript: Transcript, turn: Turn, arguments: OfRelease) -> Callable[[], str]:
    checked_ref(arguments.tag, "tag")
    chat = reach.find(transcript.session, arguments.repository)
    return reads.later(transcript.session, chat, None, partial(retell, arguments.tag))


def find(client: "Client", chat: str, tag: str) -> Json:
    try:
        return dict(client.call(chat, "GET", f"/releases/tags/{quote(tag, safe='')}"))
    except Gone:
        raise NotFound(f"There is no published release with the tag {tag}.") from None


def retell(tag: str, client: "Client", chat: str) -> str:
    release = find(client, chat, tag)
    kind = "pre-release" if release["prerelease"] else "release"
    before = stable_before(release, client.pages(chat, "/releases", most=MAX_RELEASES))
    files = [
        f"- {wording.one_line(file['name'])}: {file['size']:,} bytes, {file['state']}"
        for file in release["assets"]
    ]
    lines = [
        f"{tag}, a {kind} published at {release['published_at']}: {release['html_url']}",
        f"The stable release before it: {before or 'none'}",
        *retell_checks(checks_on(client, chat, tag)),
        f"Files: {len(files) or 'none'}",
        *files[:MAX_LISTED],
        f"\nIts notes:\n{texts.cited(release.get('body'), MAX_READ_BODY_CHARS)}",
    ]
    return "\n".join(lines)


def version(tag: str) -> tuple[str, tuple[int, ...]] | None:
    found = VERSION.fullmatch(tag)
    return (found["prefix"], tuple(map(int, found["number"].split(".")))) if found else None


def is_stable(release: Json) -> bool:
    """Teams forget the box for a pre-release more often than its suffix."""
    found = VERSION.fullmatch(release["tag_name"])
    is_marked = release["prerelease"] or (found and UNSTABLE.search(found["suffix"]))
    return bool(release["published_at"]) and not is_marked


def stable_before(release: Json, releases: Iterable[Json]) -> str | None:
    """By number where there is one, since a fix for an older line may have come out in between."""
    stable = {each["tag_name"]: each["published_at"] for each in releases if is_stable(each)}
    by_time = sorted(stable, key=stable.__getitem__, reverse=True)
    if not (own := version(release["tag_name"])):
        return next((tag for tag in by_time if stable[tag] < release["published_at"]), None)
    same_line = {tag: other for tag in by_time if (other := version(tag)) and other[0] == own[0]}
    earlier = [
        tag
        for tag, other in same_line.items()
        if other < own or (other == own and stable[tag] < release["published_at"])
    ]
    return max(earlier, key=same_line.__getitem__, default=None)


def checks_on(client: "Client", chat: str, tag: str) -> list[tuple[str, str, str]]:
    """The name, state and address of each check run and each status."""
    commit = f"/commits/tags/{quote(tag)}"
    runs = client.pages(chat, f"{commit}/check-runs", most=MAX_CHECKS, within="check_runs")
    statuses = client.pages(chat, f"{commit}/status", most=MAX_CHECKS, within="statuses")
    found = [(run["name"], run["conclusion"] or run["status"], run["html_url"]) for run in runs]
    return found + [(each["context"], each["state"], each["target_url"]) for each in statuses]


def standing(state: str) -> str:
    return "passed" if state in PASSED else "unfinished" if state in UNFINISHED else "failed"


def retell_checks(checks: list[tuple[str, str, str]]) -> list[str]:
    counts = Counter(standing(state) for _, state, _ in checks)
    total = ", ".join(f"{counts[word]} {word}" for word in ("passed", "failed", "unfinished"))
    worst_first = sorted(checks, key=lambda check: (check[1] in PASSED, check[1] in UNFINISHED))
    lines = [
        f"- {wording.one_line(name)}: {state} {url or ''}".rstrip()
        for name, state, url in worst_first[:MAX_LISTED]
    ]
    return [f"Checks on its commit: {total if checks else 'none'}", *lines]


TOOLS = {
    "read_release": Tool(
        "A published release on GitHub: the checks on its commit, its files and notes, and the "
        "stable release before it.",
        OfRelease,
        read,
        read_only=True,
        is_offered=reach.has_grant,
    )
}
