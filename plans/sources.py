"""Finding a plan in an upload or a repository. Nothing here may run inside a transaction."""

import base64
import json
import posixpath
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import TypeVar

from pydantic import NonNegativeInt, TypeAdapter

from agents import repositories
from agents.models import Machine, Repository
from agents.skills import one_off
from agents.skills.engine import archives
from agents.skills.engine.gathering import Gathering, Unreadable
from core.errors import Conflict, Invalid
from daemon import wire
from daemon.wire.plan_files import SETTINGS, SIZES, TEXT
from plans.editions import Draft, prepare
from plans.engine.parser import LAYOUT, is_plan_file
from plans.engine.references import NUMBERED

T = TypeVar("T")

FOLDERS_NAMED = 5


class TextOnly(Gathering):
    """Reads what may belong to a plan, and only measures the rest."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: dict[str, int] = {}

    def add_file(
        self, name: str, size: int, read: Callable[[int], bytes], executable: bool
    ) -> None:
        if TEXT.search(name) or name == SIZES:
            super().add_file(name, size, read, executable)
        elif path := self.admit(name):
            self.sizes[path] = size


def unpack(data: bytes) -> tuple[dict[str, bytes], dict[str, int]]:
    """The text files, and the size of every file."""
    gathering = TextOnly()
    try:
        if data.startswith(b'{"folder":'):
            gather_folder(data, gathering)
        else:
            archives.gather(data, gathering)
        files = {path: file.data for path, file in gathering.finish()[0].items()}
    except Unreadable as error:
        raise Invalid(str(error).replace("library", "upload"), "files") from None
    return files, gathering.sizes | {path: len(content) for path, content in files.items()}


def gather_folder(data: bytes, gathering: TextOnly) -> None:
    """As static/js/plans.js packs one: text in base64, and for any other file its size."""
    try:
        entries = TypeAdapter(dict[str, str | NonNegativeInt])
        for name, entry in entries.validate_python(json.loads(data)["folder"]).items():
            content = base64.b64decode(entry) if isinstance(entry, str) else b""
            size = entry if isinstance(entry, int) else len(content)
            gathering.add_file(name, size, BytesIO(content).read, False)
    except (ValueError, RecursionError):
        raise Unreadable("The folder did not arrive whole. Choose it again.") from None


def plan_folders(paths: Mapping[str, bytes]) -> list[str]:
    """Those with numbered files where a plan has its features, stories or tasks."""
    found = set()
    for path in paths:
        parts = path.split("/")
        for kind, pattern in LAYOUT.items():
            own = parts[-pattern.count("/") - 1 :]
            if own[0].lower() == kind and is_plan_file("/".join(own)) and NUMBERED.match(own[-1]):
                found.add("/".join(parts[: -len(own)]))
    return sorted(found)


def choose_folder(paths: Mapping[str, bytes], wanted: str) -> str:
    """An archive often wraps everything in one more folder than its maker has in mind."""
    found = plan_folders(paths)
    if wanted in found:
        return wanted
    matching = [each for each in found if not wanted or f"/{each}".endswith(f"/{wanted}")]
    if len(matching) == 1:
        return matching[0]
    if not found:
        raise Invalid(
            f"There is no plan here: no file is named like {LAYOUT['features']}.", "files"
        )
    names = ", ".join(found[:FOLDERS_NAMED]) + (" and more" if found[FOLDERS_NAMED:] else "")
    raise Invalid(f"There are plans in {names}. Give the folder of one.", "folder")


def below(folder: str, paths: Mapping[str, T]) -> dict[str, T]:
    start = folder and f"{folder}/"
    return {path.removeprefix(start): paths[path] for path in paths if path.startswith(start)}


def files_of(folder: str, top: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The plan's own settings come before those of the project."""
    shared = {
        f"{settings}/{name}": content
        for settings in SETTINGS
        for name, content in below(posixpath.join(top, settings), files).items()
    }
    return shared | below(folder, files)


def from_upload(data: bytes, wanted: str = "") -> tuple[Draft, str]:
    """Also the plan's folder within its project. Sizes are known if that was uploaded whole."""
    files, sizes = unpack(data)
    folder = choose_folder(files, wanted)
    tops = {path.partition("/")[0] for path in sizes}
    top = tops.pop() if len(tops) == 1 and folder and not wanted.startswith(f"{min(tops)}/") else ""
    listing = {
        path: size
        for path, size in below(top, sizes).items()
        if not is_plan_file(posixpath.join(top, path).removeprefix(f"{folder}/"))
    }
    draft = prepare(files_of(folder, top, files), listing)
    # With none of its target files beside it, the plan came without its project.
    draft.edition.has_sizes = draft.measured > 0
    return draft, folder.removeprefix(top).strip("/") or wanted


def from_repository(
    repository: Repository, machine: Machine, branch: str, wanted: str
) -> tuple[Draft, str]:
    if machine.hello and wire.PLANS not in machine.hello.get("abilities", []):
        raise Conflict(f"The daemon on {machine.name} is too old to read a plan.", "machine")
    spec = repositories.spec(repository)
    spec.base_branch = branch or spec.base_branch
    commit, data = one_off.fetch(machine, spec, wanted, is_plan=True)
    files = unpack(data)[0]
    try:
        listing = TypeAdapter(dict[str, NonNegativeInt]).validate_python(
            json.loads(files.pop(SIZES, b"null"))
        )
    except ValueError:
        raise Conflict(f"{machine.name} did not send the sizes of the files.") from None
    folder = choose_folder(files, wanted if wanted in plan_folders(files) else "")
    return prepare(files_of(folder, "", files), listing, commit), folder
