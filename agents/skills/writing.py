"""New versions that people make: by uploading an archive, or by writing in the console."""

import re

from django.core.files.uploadedfile import UploadedFile

from agents import named
from agents.skills import versions
from agents.skills.engine import front_matter, tree
from agents.skills.engine.catalogue import Problem
from agents.skills.engine.layout import Layout
from agents.skills.models import Library, Version
from core.errors import Conflict, Invalid, NotFound, TooLarge
from daemon.wire import skills as wire
from orgs.models import Member

MAX_TEXT_CHARS = 500_000
SKILL_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


def check_kind(member: Member, library: Library, kind: Library.Kind) -> None:
    named.check_manages(member, library)
    if library.kind != kind:
        way = {"git": "a commit", "archive": "an upload", "console": "editing its files"}
        way["bundled"] = "upgrading agentconsole"
        raise Conflict(f"{library.name} is changed by {way[library.kind]}.")


def publish(
    member: Member, library: Library, files: tree.Tree, note: str, problems: list[Problem]
) -> Version:
    candidate = versions.prepare(library, files, problems)
    if candidate is None:
        assert library.head
        return library.head
    return versions.store(library, candidate, member.user.email, note)


def read_upload(upload: UploadedFile[bytes] | None) -> tuple[tree.Tree, list[Problem]]:
    if upload is None:
        raise Invalid("Choose an archive.", "file")
    if (upload.size or 0) > wire.MAX_ARCHIVE_BYTES:
        raise TooLarge(f"An archive may have {wire.MAX_ARCHIVE_BYTES >> 20} MB.", "file")
    files, problems = versions.unpack(upload.read(), "file")
    files = tree.without_top_folder(files)
    if not Layout(files).skills:
        raise Invalid("There is no SKILL.md in this archive, test data aside.", "file")
    return files, problems


def upload(member: Member, library: Library, file: UploadedFile[bytes]) -> Version:
    check_kind(member, library, Library.Kind.ARCHIVE)
    files, problems = read_upload(file)
    return publish(member, library, files, f"Uploaded {file.name}", problems)


def as_file(text: str, field: str) -> tree.File:
    if len(text) > MAX_TEXT_CHARS or "\0" in text:
        raise Invalid(f"A file may have {MAX_TEXT_CHARS:,} characters, and no NUL.", field)
    return tree.File((text.rstrip("\n") + "\n").encode(), executable=text.startswith("#!"))


def compose(name: str, description: str, triggers: list[str], body: str) -> tree.File:
    if not SKILL_NAME.fullmatch(name) or len(name) > 64:
        raise Invalid("Use up to 64 small letters, digits and hyphens.", "name")
    if not 0 < len(description.strip()) <= 1024:
        raise Invalid("Say in up to 1,024 characters what it does, and when.", "description")
    if not body.strip():
        raise Invalid("Write what the agent should do.", "body")
    triggers = [phrase.strip() for phrase in triggers if phrase.strip()]
    return as_file(front_matter.compose(name, description.strip(), triggers, body), "body")


def add_skill(member: Member, library: Library, name: str, file: tree.File) -> Version:
    check_kind(member, library, Library.Kind.CONSOLE)
    present = library.head.contents.skills if library.head else []
    if any(name in (skill.name, skill.folder) for skill in present):
        raise Conflict(f"{library.name} has a skill, or a skill's folder, of this name.", "name")
    return put(member, library, f"{name}/SKILL.md", file, f"Added {name}")


def write_file(member: Member, library: Library, path: str, text: str) -> Version:
    check_kind(member, library, Library.Kind.CONSOLE)
    return put(member, library, path, as_file(text, "text"), f"Wrote {path}")


def put(member: Member, library: Library, path: str, file: tree.File, note: str) -> Version:
    files = versions.files_of(library.head) | {path: file}
    # What could not be read back, or unpacked on a machine, must not be stored.
    if not path.isprintable() or versions.unpack(versions.pack(files), "path")[0] != files:
        raise Invalid("Give a path such as deploy/scripts/check.sh that no folder has.", "path")
    return publish(member, library, files, note, [])


def remove(member: Member, library: Library, path: str) -> Version:
    """A file, or a folder with all that is in it."""
    check_kind(member, library, Library.Kind.CONSOLE)
    files = versions.files_of(library.head)
    kept = {name: file for name, file in files.items() if not f"{name}/".startswith(f"{path}/")}
    if len(kept) == len(files):
        raise NotFound(f"{library.name} has no such file.")
    return publish(member, library, kept, f"Removed {path}", [])
