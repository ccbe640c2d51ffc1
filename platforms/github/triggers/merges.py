"""Passing word of a merged pull request to whatever waits for one."""

from functools import cache, partial

from agents.models import Repository
from platforms.github import clients
from platforms.github.access import repositories
from platforms.github.happenings import Pull, PullChanged
from platforms.github.triggers import occasions
from platforms.models import Chat
from sessions import seams

MAX_FILES = 300
MAX_BODY_CHARS, MAX_PATCH_CHARS = 8000, 4000


def announce(chat: Chat, change: PullChanged) -> None:
    if change.action != "merged":
        return
    pull = change.pull
    title, told = f"#{pull.number} {pull.title}", cache(partial(describe, chat, pull))
    for repository in Repository.objects.filter(org=chat.place.org_id, removed_at=None):
        if repositories.is_same(repository, chat):
            for hook in seams.merge_hooks.values():
                hook(seams.Merge(repository, f"{repository.pk} #{pull.number}", title, told))


def describe(chat: Chat, pull: Pull) -> str:
    """The patches come last, since a reader may cut the text short."""
    client, path = clients.of(chat.connection), f"/pulls/{pull.number}/files"
    files = list(client.pages(chat.remote_id, path, most=MAX_FILES))
    about = occasions.about(chat, "", pull, "merged").text[:MAX_BODY_CHARS]
    names = "\n".join(f"{file['status']}: {file['filename']}" for file in files)
    patches = (
        f"--- {file['filename']}\n{file['patch'][:MAX_PATCH_CHARS]}"
        for file in files
        if file.get("patch")
    )
    return "\n\n".join([f"Pull request #{pull.number} of {chat.title}", about, names, *patches])
