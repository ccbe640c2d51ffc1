"""The environment of a session's processes: built from nothing, never inherited whole."""

import os
import shlex
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from daemon import borrower, files, wire
from daemon.errors import Failed
from daemon.skills import command
from daemon.wire import skills
from daemon.workspace import SKILL_LINKS, TOKENS, Workspace

# These name files and folders, which the sandbox must show.
LOCATIONS = (
    *("SHELL", "JAVA_HOME", "GOROOT", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
)
INHERITED = (
    *("PATH", "LANG", "LC_*", "TZ", "USER", "LOGNAME", *LOCATIONS),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)
# The shims of these version managers look for their toolchains in HOME.
TOOLCHAINS = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
}
# Not in the environment, where it would override the identity of a clone that is added later.
GIT_SETTINGS = "home/.config/git/config"
CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "PNPM_HOME": "pnpm",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "UV_PYTHON_INSTALL_DIR": "uv-python",
    "CARGO_HOME": "cargo",
    "GOMODCACHE": "go-modules",
    "GOCACHE": "go-build",
    "GRADLE_USER_HOME": "gradle",
}


def inherit(*patterns: str) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def _toolchains() -> dict[str, str]:
    return {
        name: os.environ.get(name, str(Path.home() / folder))
        for name, folder in TOOLCHAINS.items()
        if name in os.environ or (Path.home() / folder).is_dir()
    }


def machine_paths() -> list[Path]:
    values = (inherit(*LOCATIONS) | _toolchains()).values()
    return [Path(part) for value in values for part in value.split(":") if part.startswith("/")]


def build(workspace: Workspace, spec: wire.SessionSpec) -> dict[str, str]:
    """Without what the runtime needs, and without the agent's own variables."""
    env = {"PATH": os.defpath, "LANG": "C.UTF-8", **inherit(*INHERITED), **_toolchains()}
    if caches := workspace.caches(spec):
        caches.mkdir(parents=True, exist_ok=True)
        env |= {name: str(caches / folder) for name, folder in CACHES.items()}
    if spec.token_hosts:
        env["PATH"] = os.pathsep.join([str(workspace.root / TOKENS / "bin"), env["PATH"]])
    if spec.repository or spec.token_hosts:
        files.write_file(workspace.root, GIT_SETTINGS, _git_settings(workspace, spec))
        # Without this file, `git config --global` would write to the one that is replaced above.
        if ".gitconfig" not in files.names(workspace.root, "home"):
            files.write_file(workspace.root, "home/.gitconfig", "")
    if spec.skills:
        env[skills.VARIABLE] = str(workspace.root / SKILL_LINKS)
    if command.is_wanted(spec):
        env["PATH"] = os.pathsep.join([str(workspace.root / command.FOLDER), env["PATH"]])
    return env | {
        "HOME": str(workspace.home),
        "TMPDIR": str(workspace.root / "tmp"),
        "AGENTCONSOLE_OUTPUT": str(workspace.root / workspace.output),
        "AGENTCONSOLE_SESSION": spec.id,
        # A scratch folder must not pass for part of a repository that holds the data folder.
        "GIT_CEILING_DIRECTORIES": str(workspace.root),
        "GIT_TERMINAL_PROMPT": "0",
    }


def identity_settings(repository: wire.RepositorySpec) -> dict[str, str]:
    """These outrank any `user.name` that an agent sets."""
    name = repository.author_name or "agentconsole"
    email = repository.author_email or "agentconsole@localhost"
    return {
        f"{role}.{part}": value
        for role in ("author", "committer")
        for part, value in (("name", name), ("email", email))
    }


def identity(repository: wire.RepositorySpec) -> dict[str, str]:
    settings = identity_settings(repository)
    return {f"GIT_{key.replace('.', '_').upper()}": value for key, value in settings.items()}


def borrowing(workspace: Workspace, role: str) -> str:
    return shlex.join(
        [sys.executable, "-IS", borrower.__file__, str(workspace.root / TOKENS), role]
    )


def _git_settings(workspace: Workspace, spec: wire.SessionSpec) -> str:
    def quoted(value: str) -> str:
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'

    lines = []
    for key, value in identity_settings(spec.repository).items() if spec.repository else ():
        section, name = key.split(".")
        lines.append(f"[{section}]\n{name} = {quoted(' '.join(value.split()))}\n")
    helper = quoted(f"!{borrowing(workspace, 'git')}")
    for host in spec.token_hosts:
        lines.append(f"[credential {quoted(host)}]\nhelper = {helper}\nuseHttpPath = true\n")
    return "".join(lines)


def agent_variables(spec: wire.SessionSpec) -> dict[str, str]:
    variables = spec.variables | spec.secrets
    for name, value in variables.items():
        if not name or "=" in name or "\0" in name + value:
            message = f"The variable {name!r} cannot be put into an environment."
            raise Failed("server", message, "Correct it in the agent's settings.")
    return variables
