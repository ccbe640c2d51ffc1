"""GitHub's objects as ours. They look the same in a webhook and in the API."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from platforms.contract import Chat, Person
from platforms.github.happenings import Issue, Pull

Json = dict[str, Any]
CLOCK_SECONDS = 300  # By which ours may differ from GitHub's.

# GitHub's stand-in for an account that was deleted. Nobody can link this id.
GHOST = Person("0", "ghost")


def seconds(moment: str | float | None) -> float:
    """A push's webhook gives a number, and all else gives text."""
    return datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment or 0


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def http_date(header: str) -> float:
    try:
        return parsedate_to_datetime(header).timestamp()
    except ValueError:
        return 0


def person(user: Json | None) -> Person:
    return Person(str(user["id"]), user["login"], user.get("type") == "Bot") if user else GHOST


def chat(repository: Json) -> Chat:
    """An internal one is private too: not everyone in the console need be in the enterprise."""
    key, name = str(repository["id"]), repository["full_name"]
    if repository["private"] or repository.get("visibility") == "internal":
        return Chat(key, name, "private")
    return Chat(key, name, "external", is_world_readable=True)


def issue(found: Json) -> Issue:
    return Issue(
        number=found["number"],
        title=found["title"],
        body=found.get("body") or "",
        author=person(found.get("user")),
        url=found["html_url"],
        labels=tuple(label["name"] for label in found.get("labels") or ()),
    )


def is_fork(found: Json) -> bool:
    """Also if its repository has been deleted."""
    return bool((found["head"].get("repo") or {}).get("id") != found["base"]["repo"]["id"])


def pull(found: Json) -> Pull:
    return Pull(
        **vars(issue(found)),
        head=found["head"]["sha"],
        branch=found["head"]["ref"],
        base_branch=found["base"]["ref"],
        is_fork=is_fork(found),
        is_draft=bool(found.get("draft")),
    )


def release(found: Json) -> Json:
    """What a `Released` has beside the fields of every act."""
    return {
        "tag": found["tag_name"],
        "title": found.get("name") or found["tag_name"],
        "notes": found.get("body") or "",
        "url": found["html_url"],
        "is_prerelease": found["prerelease"],
    }
