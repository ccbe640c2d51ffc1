import contextlib
import json
import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from daemon import environment, wire
from daemon.gateway import Gateway
from daemon.tools import ToolCall

# In HOME. Most agents look for skills in one of them.
AGENTS_SKILLS = ".agents/skills"
SKILL_FOLDERS = (AGENTS_SKILLS, ".claude/skills")


@dataclass
class Setup:
    """What a runtime needs in order to start for one session."""

    trusted: bool
    secrets: dict[str, str]
    worktree: Path
    env: dict[str, str] = field(default_factory=dict)
    # It decides for itself what needs a person, so a runtime must not ask about its tools.
    gateway: Gateway | None = None
    skills: dict[str, Path] = field(default_factory=dict)  # Each one's real folder, by its name.
    # The read-only folders that hold them, and what they refer to.
    skill_roots: list[Path] = field(default_factory=list)
    files: dict[str, str | None] = field(default_factory=dict)  # In HOME; None removes one.
    logins: dict[str, Path] = field(default_factory=dict)  # Path in HOME to the owner's file.
    named: list[str] = field(default_factory=list)  # Files that the owner's settings refer to.
    links: list[Path] = field(default_factory=list)  # Made in the session's folder.
    # Arguments for session/new and resume. Those that ACP does not name become `_meta`.
    session: dict[str, Any] = field(default_factory=dict)
    harness_options: list[str] = field(default_factory=list)  # For Open in terminal.


@dataclass(frozen=True)
class Runtime:
    """Any ACP agent. A subclass adds what is known about one of them."""

    name: str
    title: str
    command: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    asking_mode: str = ""
    login_files: tuple[str, ...] = ()  # Relative to the owner's HOME.
    login_command: str = ""
    readable: tuple[Path, ...] = ()  # What the sandbox must let it read.

    package: ClassVar[str] = ""  # The pinned npm package.
    key_variables: ClassVar[tuple[str, ...]] = ()
    # Patterns for the variables that it takes from the daemon's environment.
    inherits: ClassVar[tuple[str, ...]] = ()
    # The repository's instructions, which it skips along with the repository's settings.
    instruction_files: ClassVar[tuple[str, ...]] = ()
    # In HOME, where its skills are linked. Without any, `configure` tells it about them.
    skill_folders: ClassVar[tuple[str, ...]] = SKILL_FOLDERS
    login_arguments: ClassVar[tuple[str, ...] | None] = None
    # Whether it takes a changed briefing as its system prompt when it is started again.
    rereads_briefing: ClassVar[bool] = False
    # Whether a message can be slipped into a running prompt, with `_session/steering`.
    steerable: ClassVar[bool] = False
    # Whether it connects to MCP servers only where it is trusted.
    tools_need_trust: ClassVar[bool] = False
    # Whether it passes a model's error off as the answer.
    errors_as_text: ClassVar[bool] = False

    def owner_logins(self) -> dict[str, Path]:
        return {name: Path.home() / name for name in self.login_files}

    def inherited(self) -> dict[str, str]:
        return environment.inherit(*self.key_variables, *self.inherits)

    def has_key(self, variables: dict[str, str]) -> bool:
        return any(variables.get(name) for name in self.key_variables)

    def is_signed_in(self) -> bool:
        return any(path.is_file() for path in self.owner_logins().values())

    def has_provider(self) -> bool:
        """Whether the owner's settings give it a way to a model that needs no sign-in."""
        return False

    def configure(self, setup: Setup) -> None:
        """Adds to the setup, which holds the inherited variables and the logins already."""

    def briefing_meta(self, briefing: str) -> dict[str, Any]:
        return {}

    def harness(self) -> list[str] | None:
        """Its own interface for people, as opposed to its ACP mode."""
        return None

    def resume_arguments(self, session_id: str, trusted: bool) -> list[str]:
        return []

    def true_arguments(self, reported: Any) -> Any:
        """For a runtime that garbles a tool call's arguments."""
        return reported

    def missing_arguments(self, call: ToolCall) -> dict[str, str] | None:
        """For a runtime that leaves out a tool call's arguments."""
        return None

    def message(self, text: str, spec: wire.SessionSpec) -> str:
        """A person's message as it is passed on, which matters where it starts with /NAME."""
        return text

    def skill_loaded_by(self, call: ToolCall) -> str:
        """The skill's name, if this is a call of the runtime's tool for loading one."""
        if not {call.name.lower(), call.title.lower()} & {"skill", "activate_skill"}:
            return ""
        arguments = table(call.arguments)
        return str(arguments.get("skill") or arguments.get("name") or "")

    def cost_on_resume(self, home: Path, session_id: str, last: float) -> float | None:
        """The running total that a resumed session goes on from, if that is known."""
        return None


def leading_command(text: str) -> str:
    """The NAME of a message that starts with /NAME."""
    found = re.match(r"/(\S+)", text)
    return found[1] if found else ""


def has_skill(spec: wire.SessionSpec, name: str) -> bool:
    return any(name in bundle.skills for bundle in spec.skills)


def owner_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def read_text(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return None


def parse_json(text: str | None) -> dict[str, Any]:
    """Settings may have comments and trailing commas. Broken ones count as empty."""
    string = r'("(?:\\.|[^"\\])*")'
    for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[}\]])"):
        text = re.sub(f"{string}|{extra}", lambda found: found[1] or "", text or "", flags=re.S)
    with contextlib.suppress(ValueError):
        return table(json.loads(text or ""))
    return {}


def parse_toml(text: str | None) -> dict[str, Any]:
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text or "")
    return {}


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def pick(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: settings[key] for key in keys if key in settings}
