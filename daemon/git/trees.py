"""Picks the files of one folder out of a commit's listing, following links as a checkout would."""

import bisect
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace

LINK, EXECUTABLE = "120000", "100755"
MAX_LINKS = 40
MAX_LINK_BYTES = 4096


@dataclass(frozen=True)
class Entry:
    mode: str
    blob: str
    size: int
    target: str = ""  # Of a link.


def parse(listing: bytes) -> dict[str, Entry]:
    """From `ls-tree -r -l -z`. Without submodules, and paths that git would not check out."""
    entries = {}
    for line in listing.split(b"\0")[:-1]:
        about, _, path = line.decode(errors="surrogateescape").partition("\t")
        mode, kind, blob, size = about.split()
        if kind == "blob" and not {"", ".", "..", ".git"} & set(path.split("/")):
            entries[path] = Entry(mode, blob, int(size))
    return entries


def _prefix(folder: str) -> str:
    return folder and f"{folder}/"


class Tree:
    """Paths are relative to the repository, whose top is ""."""

    def __init__(self, entries: dict[str, Entry]) -> None:
        self._entries = entries
        self._paths = sorted(entries)

    def sizes(self) -> dict[str, int]:
        return {path: entry.size for path, entry in self._entries.items()}

    def file(self, path: str) -> Entry | None:
        """At the end of any links."""
        return self._entries.get(self.resolve(path) or "")

    def below(self, folder: str) -> range:
        if not folder:
            return range(len(self._paths))
        # "0" is the character after "/".
        return range(*(bisect.bisect_left(self._paths, folder + end) for end in "/0"))

    def resolve(self, path: str) -> str | None:
        """The real path. None if it leads to nothing, in a circle or out of the repository."""
        real, parts, hops = "", path.split("/"), 0
        while parts:
            part = parts.pop(0)
            if part == "..":
                if not real:
                    return None
                real = posixpath.dirname(real)
            elif part not in ("", "."):
                entry = self._entries.get(_prefix(real) + part)
                if entry is None or entry.mode != LINK:
                    real = _prefix(real) + part
                elif (hops := hops + 1) > MAX_LINKS or entry.target[:1] in ("", "/"):
                    return None
                else:
                    parts[:0] = entry.target.split("/")
        return real if real in self._entries or self.below(real) else None

    def files(self, folder: str) -> Iterator[tuple[str, Entry | None]]:
        """By their paths within a real folder. None stands for a link that gives no file itself.

        A link out of the folder is replaced by its content. One that stays inside is kept.
        """
        return self._copy(folder, "", (folder,))

    def _copy(
        self, source: str, to: str, trail: tuple[str, ...]
    ) -> Iterator[tuple[str, Entry | None]]:
        top = _prefix(trail[0])
        for path in map(self._paths.__getitem__, self.below(source)):
            name, entry = _prefix(to) + path.removeprefix(_prefix(source)), self._entries[path]
            real = self.resolve(path) if entry.mode == LINK else path
            if real is None or (real != path and real in trail[1:]) or len(trail) > MAX_LINKS:
                yield name, None
            elif real != path and _prefix(real).startswith(top):
                inside = "/" + _prefix(real).removeprefix(top)
                target = posixpath.relpath(inside, posixpath.dirname(f"/{name}"))
                yield name, replace(entry, size=0, target=target)
            elif real in self._entries:
                yield name, self._entries[real]
            else:
                yield name, None
                yield from self._copy(real, name, (*trail, real))
