"""Reading and writing in an issue or a pull request."""

from contextlib import suppress
from typing import Any

from platforms.contract import Card, Gone, MarkupRefused, Posted, Said, Target, Text
from platforms.github import messages, shapes, wording
from platforms.github.calls import Refused
from platforms.github.client import Client
from platforms.github.lists import PAGE_SIZE

WORKING = "eyes"
MAX_SEARCHED = 1000
PATHS = {messages.OPENING: "/issues", messages.INLINE: "/pulls/comments", "": "/issues/comments"}


def parts(message: str) -> tuple[str, str]:
    kind, _, number = message.rpartition("-")
    return kind, number


def path_of(message: str) -> str:
    kind, number = parts(message)
    if kind not in PATHS or not number.isdecimal():
        raise Gone("There is no such comment.")
    return f"{PATHS[kind]}/{number}"


def number_of(target: Target) -> str:
    kind, number = parts(target.reply_to)
    return target.thread or (number if kind == messages.OPENING else "")


def post(client: Client, target: Target, content: Text | Card, mark: str) -> Posted:
    chat, number, body = target.chat, number_of(target), {"body": wording.body(content, mark)}
    try:
        if not number:
            made = client.call(
                chat, "POST", "/issues", json=body | {"title": wording.title(content)}
            )
            return Posted(f"{messages.OPENING}-{made['number']}", str(made["number"]))
        if parts(target.reply_to)[0] == messages.INLINE:
            with suppress(Gone):
                asked = client.call(chat, "GET", path_of(target.reply_to))
                first = asked.get("in_reply_to_id") or asked["id"]  # A reply takes no replies.
                path = f"/pulls/{number}/comments/{first}/replies"
                made = client.call(chat, "POST", path, json=body)
                return Posted(f"{messages.INLINE}-{made['id']}", number)
        made = client.call(chat, "POST", f"/issues/{number}/comments", json=body)
        return Posted(str(made["id"]), number)
    except Refused as refusal:
        if refusal.status == 422 and "body" in str(refusal).lower():
            raise MarkupRefused(str(refusal)) from None
        raise


def find(client: Client, target: Target, mark: str, since: float) -> Posted | None:
    number, after = number_of(target), shapes.iso(since - shapes.CLOCK_SECONDS)
    lists: list[tuple[str, str, dict[str, Any]]] = [("", f"/issues/{number}/comments", {})]
    if not number:
        lists = [(f"{messages.OPENING}-", "/issues", {"state": "all"})]
    elif parts(target.reply_to)[0] == messages.INLINE:
        lists.append((f"{messages.INLINE}-", f"/pulls/{number}/comments", {}))
    for prefix, path, more in lists:
        for found in client.pages(target.chat, path, most=MAX_SEARCHED, since=after, **more):
            # Anyone can copy a mark.
            if client.is_own(found.get("user")) and wording.mark_of(found.get("body")) == mark:
                key = found["id"] if number else found["number"]
                return Posted(f"{prefix}{key}", number or str(key))
    return None


def show_working(client: Client, target: Target, *, working: bool) -> None:
    message = target.reply_to
    if not message or parts(message)[0] == messages.VERDICT:  # A review takes no reactions.
        message = f"{messages.OPENING}-{target.thread}"
    with suppress(Gone):
        path = f"{path_of(message)}/reactions"
        if working:
            client.call(target.chat, "POST", path, json={"content": WORKING})
            return
        for reaction in list(client.pages(target.chat, path, most=MAX_SEARCHED, content=WORKING)):
            if client.is_own(reaction.get("user")):
                client.call(target.chat, "DELETE", f"{path}/{reaction['id']}")


def history(client: Client, chat: str, thread: str, limit: int) -> list[Said]:
    slug, issue = client.slug, client.call(chat, "GET", f"/issues/{thread}")
    # These come oldest first only, so we begin at the page that holds the first one wanted.
    total, found = issue["comments"], []
    for page in range(max(total - limit, 0) // PAGE_SIZE + 1, total // PAGE_SIZE + 2):
        params = {"per_page": PAGE_SIZE, "page": page}
        written = client.call(chat, "GET", f"/issues/{thread}/comments", params=params)
        found += [messages.comment(chat, slug, comment) for comment in written]
    if issue.get("pull_request"):
        path = f"/pulls/{thread}"
        inline = client.pages(
            chat, f"{path}/comments", most=limit, sort="created", direction="desc"
        )
        found += reversed([messages.inline(chat, slug, comment) for comment in inline])
        found += [
            messages.verdict(chat, slug, issue["number"], review)
            for review in client.pages(chat, f"{path}/reviews", most=MAX_SEARCHED)
            if review.get("body") and review.get("submitted_at")
        ]
    found.sort(key=lambda said: said.sent_at)
    return [messages.opening(chat, slug, issue), *found[max(len(found) - limit + 1, 0) :]]


def link(client: Client, target: Target) -> str:
    """GitHub leads from an issue's address to a pull request's, and from an old name to the new."""
    home, number = client.homes.get(target.chat), number_of(target)
    if home is None:
        return ""
    return f"{client.settings.base_url}/{home[1]}{f'/issues/{number}' if number else ''}"
