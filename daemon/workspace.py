"""A session's folders, and what the daemon remembers about it across restarts."""

import copy
import hashlib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from daemon import files, wire
from daemon.log import log

OWN_FOLDER = ".agentconsole"
ADDED_CLONES = f"{OWN_FOLDER}/repositories"
RECORD_FILE = "session.json"
# In the daemon's folder.
BUNDLE_CACHE = "bundles"
LEFT_BEHIND = "left-behind"  # Unpushed work of sessions that went elsewhere and came back.
# In the session's folder, where the agent can only read.
SKILLS = "skills"
SKILL_LINKS = f"{SKILLS}/by-name"
SKILL_FILE = "SKILL.md"
TOKENS = "tokens"  # What its Git and `gh` need in order to ask for one.


class Checkout(BaseModel):
    """Where a session's clone came from."""

    cache: str
    base: str = ""  # The commit it started from; empty in an empty repository.
    pushed: str = ""  # To the session's branch.
    pushed_elsewhere: dict[str, str] = {}  # By branch.
    repository: str = ""  # Its id, in a clone that was added to a worktree.
    set_up_with: str = ""  # A digest of the set-up command that last succeeded.
    ref: str = ""  # The revision's, if `base` is one.
    news: str = ""  # Of moves to later revisions, until the agent has been told.


class AgentSession(BaseModel):
    """A session in a runtime's own store."""

    id: str
    runtime: str
    worktree: str
    default_model: str = ""
    briefing: str = ""  # A digest of what it was last told.
    bundles: list[str] = []  # The ids of those that it had at its last prompt.
    prompted: bool = False
    cost: float = 0  # The running total that it last reported.


class Record(BaseModel):
    agent: AgentSession | None = None
    checkouts: dict[str, Checkout] = {}  # By the clone's path in the session's folder.
    outputs: dict[str, str] = {}  # Path to the size and times with which it was collected.
    logins: dict[str, str] = {}  # Path in HOME to the owner's file that it stands for.
    login_digests: dict[str, str] = {}  # Of each, as it was last copied in either direction.
    bundles: list[str] = []  # The ids of those that its skills are linked to.
    is_untrusted: bool = False  # Nothing of its logins is then handed back.
    stay: int = 0  # The last `stay` of its session on a pool.
    unpushed_in: str = ""  # The worktree in which its last turn there left unpushed work.


class Workspace:
    """The agent can write in `home`, `tmp` and the worktree, and read its skills."""

    def __init__(self, data: Path, root: Path) -> None:
        self.data = data
        self.root = root
        self.home = root / "home"
        self.worktree = root / "work"
        try:
            self.record = Record.model_validate_json((root / RECORD_FILE).read_bytes())
        except FileNotFoundError:
            self.record = Record()
        except ValidationError:
            log.warning("%s is damaged; the session starts afresh.", root / RECORD_FILE)
            self.record = Record()

    def use(self, repository: wire.RepositorySpec | None) -> None:
        self.worktree = self.root / worktree_name(repository)

    def on(self, repository: wire.RepositorySpec | None) -> "Workspace":
        """The same session and record, without moving a running turn to another worktree."""
        view = copy.copy(self)
        view.use(repository)
        return view

    def clone_of(self, repository: wire.RepositorySpec) -> str | None:
        """The worktree, or a clone that was added to it, as named in the record."""
        own = self.worktree.name
        for name, checkout in self.record.checkouts.items():
            added = checkout.repository == repository.id and name.startswith(f"{own}/")
            if added or name == own == worktree_name(repository):
                return name
        return None

    def kept_commits(self, clone: str) -> Path:
        return self.root / "commits" / f"{hashlib.sha256(clone.encode()).hexdigest()[:12]}.git"

    @property
    def output(self) -> str:
        return f"{self.worktree.name}/{OWN_FOLDER}/output"

    @property
    def attachments(self) -> str:
        return f"{self.worktree.name}/{OWN_FOLDER}/attachments"

    def caches(self, spec: wire.SessionSpec) -> Path | None:
        """A session that must not be able to poison them for others keeps its own in HOME."""
        if spec.repository is None or spec.is_untrusted or spec.is_read_only:
            return None
        return self.data / "repositories" / spec.repository.id / "caches"

    def writable(self, spec: wire.SessionSpec) -> list[Path]:
        worktree = None if spec.is_read_only else self.worktree
        return [self.home, self.root / "tmp", *filter(None, [worktree, self.caches(spec)])]

    def skill_folders(self, spec: wire.SessionSpec) -> dict[str, Path]:
        """Where each skill really is, by its name."""
        return {
            name: self.data / BUNDLE_CACHE / bundle.id / folder
            for bundle in spec.skills
            for name, folder in bundle.skills.items()
        }

    def readable(self, spec: wire.SessionSpec) -> list[Path]:
        bundles = [self.data / BUNDLE_CACHE / bundle.id for bundle in spec.skills]
        return [self.root / SKILLS, *bundles] if bundles else []

    def create(self) -> None:
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        for folder in ("home", "tmp", self.output):
            files.make_folder(self.root, folder)
        files.write_file(self.root, f"{self.worktree.name}/{OWN_FOLDER}/.gitignore", "*\n")

    def save(self) -> None:
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        files.write_file(self.root, RECORD_FILE, self.record.model_dump_json())


def worktree_name(repository: wire.RepositorySpec | None) -> str:
    """An agent that moves to another repository leaves its earlier work where it is."""
    return f"work-{repository.id}" if repository else "work"


def branch_name(spec: wire.SessionSpec) -> str:
    return spec.branch or f"agentconsole/{spec.id}"
