"""Files in: a message's attachments are saved inside the worktree."""

import asyncio
import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from daemon import files
from daemon.turn import Turn
from daemon.workspace import Workspace

MAX_NAME_BYTES = 120
# What the models' APIs take: 5 MB once encoded.
MAX_IMAGE_BYTES = 3_750_000
IMAGE_STARTS = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


@dataclass
class Saved:
    path: Path
    # Set for an image that a model can take.
    image_type: str = ""
    image: bytes = b""


async def save_all(turn: Turn, workspace: Workspace) -> list[Saved]:
    saved = []
    for attachment in turn.order.attachments:
        with turn.waiting():
            data = await turn.download(attachment.id, f"the attachment {attachment.name}")
        path = await asyncio.to_thread(save, workspace, attachment.name, data)
        # By content: a mislabelled image would fail this and every later request to the model.
        kinds = [kind for kind, start in IMAGE_STARTS.items() if re.match(start, data, re.S)]
        fits = kinds and len(data) <= MAX_IMAGE_BYTES
        saved.append(Saved(path, kinds[0], data) if fits else Saved(path))
    return saved


def safe_name(name: str) -> str:
    name = re.sub(r"[^\w.+-]+", "_", re.split(r"[/\\]", name)[-1]).lstrip(".-")
    # The end holds the extension.
    return name.encode()[-MAX_NAME_BYTES:].decode(errors="ignore") or "file"


def save(workspace: Workspace, name: str, data: bytes) -> Path:
    name = safe_name(name)
    with files.open_folder(workspace.root, workspace.attachments, create=True) as folder:
        taken = {entry.casefold() for entry in os.listdir(folder)}  # noqa: PTH208
    stem, suffix = Path(name).stem, Path(name).suffix
    names = itertools.chain([name], (f"{stem}-{n}{suffix}" for n in itertools.count(2)))
    free = next(candidate for candidate in names if candidate.casefold() not in taken)
    files.write_file(workspace.root, f"{workspace.attachments}/{free}", data)
    return workspace.root / workspace.attachments / free
