"""Packs a skill library from its repository. Nothing is checked out, so no attribute applies."""

import asyncio
import contextlib
import io
import os
import tarfile
from dataclasses import replace
from pathlib import Path

from daemon import transfers, wire
from daemon.enrolment import Enrolments
from daemon.errors import Failed
from daemon.git import plan_files, remotes, trees
from daemon.git.commands import git, init_bare, scratch_folder
from daemon.wire import skills

MAX_FETCH_BYTES = 2**30
MAX_LISTING_BYTES = 64 * 2**20
WATCH_SECONDS = 0.25
READING_SECONDS = 120
POSTING_SECONDS = 600
HEAD = "refs/heads/library"


async def send(data: Path, enrolments: Enrolments, order: wire.FetchLibrary) -> str:
    """Returns the head commit."""
    async with scratch_folder(data) as store:
        async with remotes.connect(data, order.repository) as remote:
            listing = await remote.listing(store)
            branch = listing.base_branch(order.repository)
            if not branch:
                raise Failed("machine", "The repository is empty.", "Push some files to it.")
            if listing.branches[branch] == order.known:
                return order.known
            await init_bare(store, listing.any_commit)
            await fetch_head(remote, store, branch)
        # The branch may have moved since it was listed.
        commit = await git(store, "rev-parse", HEAD)
        tree = await _read_tree(store)
        choose = plan_files.choose if order.is_plan else _choose
        chosen = await asyncio.to_thread(choose, tree, order.folder, branch)
        blobs = await _read_blobs(store, [e for e in chosen.values() if e.mode != trees.LINK])
        added = await asyncio.to_thread(plan_files.sizes, tree) if order.is_plan else {}
        archive = await asyncio.to_thread(_pack, chosen, blobs, added)
    try:
        async with asyncio.timeout(POSTING_SECONDS):
            path = skills.LIBRARY_PATH + order.id
            await transfers.post(enrolments, path, archive, "application/gzip")
    except TimeoutError:
        raise Failed("server", "The server did not take the library.", "See its log.") from None
    return commit


def _too_large(what: str) -> Failed:
    advice = "Choose a folder that holds only the skills, or give them a repository of their own."
    return Failed("machine", f"{what}, which is the limit.", advice)


async def fetch_head(remote: remotes.Remote, store: Path, branch: str) -> None:
    """Only its head. No host says beforehand how large that is, so it is watched as it arrives."""
    options = ("--quiet", "--depth=1", "--keep", "--no-tags", "--no-recurse-submodules")
    arguments = ("fetch", *options, "--", remote.url, f"refs/heads/{branch}:{HEAD}")
    fetching = asyncio.ensure_future(remote.git(store, "fetch", *arguments))
    try:
        while not (await asyncio.wait([fetching], timeout=WATCH_SECONDS))[0]:
            if _received(store) > MAX_FETCH_BYTES:
                raise _too_large(f"The branch's files exceed {MAX_FETCH_BYTES >> 20} MiB")
        fetching.result()
    finally:
        fetching.cancel()
        await asyncio.gather(fetching, return_exceptions=True)


def _received(store: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        return sum(path.stat().st_size for path in store.glob("objects/pack/*"))
    return 0


async def _read_tree(store: Path) -> trees.Tree:
    arguments = ("ls-tree", "-r", "-l", "-z", HEAD)
    listing = os.fsencode(
        await git(store, *arguments, limit=MAX_LISTING_BYTES, timeout=READING_SECONDS)
    )
    if len(listing) >= MAX_LISTING_BYTES:
        raise _too_large(f"The list of the branch's files exceeds {MAX_LISTING_BYTES >> 20} MiB")
    entries = await asyncio.to_thread(trees.parse, listing)
    links = await asyncio.to_thread(_links, entries)
    blobs = await _read_blobs(store, list(links.values()))

    def assemble() -> trees.Tree:
        with blobs.open("rb") as source:
            for path, link in links.items():
                entries[path] = replace(link, target=os.fsdecode(_next_blob(source, link)))
        return trees.Tree(entries)

    return await asyncio.to_thread(assemble)


def _links(entries: dict[str, trees.Entry]) -> dict[str, trees.Entry]:
    links = {
        path: entry
        for path, entry in entries.items()
        if entry.mode == trees.LINK and entry.size <= trees.MAX_LINK_BYTES
    }
    if len(links) > skills.MAX_FILES:
        raise _too_large(f"The branch has more than {skills.MAX_FILES:,} links")
    return links


async def _read_blobs(store: Path, entries: list[trees.Entry]) -> Path:
    """A file that holds them in this order, for `_next_blob`."""
    wanted = "".join(f"{entry.blob}\n" for entry in entries).encode()
    with (store / "blobs").open("wb") as file:
        arguments = ("cat-file", "--batch", "--buffer")
        await git(store, *arguments, stdin=wanted, sink=file.write, timeout=READING_SECONDS)
    return store / "blobs"


def _next_blob(source: io.BufferedReader, entry: trees.Entry) -> bytes:
    """It comes between a line about it and a newline."""
    source.readline()
    content = source.read(entry.size)
    source.readline()
    return content


def _choose(tree: trees.Tree, folder: str, branch: str) -> dict[str, trees.Entry]:
    """The limits are checked here, before any file is read."""
    real = tree.resolve(folder.strip())
    if real is None or not tree.below(real):
        what = f"folder {folder.strip()}" if folder.strip() else "files"
        advice = "Correct the library's folder or branch. Submodules are not fetched."
        raise Failed("machine", f"The branch {branch} has no {what}.", advice)
    chosen, size = {}, 0
    for count, (name, entry) in enumerate(tree.files(real), 1):
        if count > skills.MAX_FILES:
            raise _too_large(f"The library has more than {skills.MAX_FILES:,} files")
        if entry:
            chosen[name], size = entry, size + entry.size
        if size > skills.MAX_EXPANDED_BYTES:
            raise _too_large(f"The library exceeds {skills.MAX_EXPANDED_BYTES >> 20} MiB")
    return chosen


def _pack(
    chosen: dict[str, trees.Entry], blobs: Path, added: dict[str, bytes] | None = None
) -> bytes:
    packed = io.BytesIO()
    with (
        blobs.open("rb") as source,
        tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive,
    ):
        for name, content in (added or {}).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for name, entry in chosen.items():
            member = tarfile.TarInfo(name)
            if entry.mode == trees.LINK:
                member.type, member.linkname = tarfile.SYMTYPE, entry.target
                archive.addfile(member)
            else:
                member.size = entry.size
                member.mode = 0o755 if entry.mode == trees.EXECUTABLE else 0o644
                archive.addfile(member, io.BytesIO(_next_blob(source, entry)))
            if packed.tell() > skills.MAX_ARCHIVE_BYTES:
                break
    if packed.tell() > skills.MAX_ARCHIVE_BYTES:
        raise _too_large(f"Compressed, the library exceeds {skills.MAX_ARCHIVE_BYTES >> 20} MiB")
    return packed.getvalue()
