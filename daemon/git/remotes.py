"""Talks to a repository's host. Its credential reaches only the git process that needs it."""

import base64
import contextlib
import os
import re
import shlex
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from daemon import environment, files, transfers, wire
from daemon.enrolment import Enrolments
from daemon.errors import Failed
from daemon.git.commands import (
    TIMEOUT_SECONDS,
    GitFailed,
    git,
    init_bare,
    isolated,
    scratch_folder,
)
from daemon.masking import Masker
from daemon.wire import tokens
from daemon.wire.plans import OVERTAKEN

LISTING_SECONDS = 45
CORRECT_IT = "Correct it in the repository's settings."

_HTTP = re.compile(r"(https?://)(?:([^/:@]*)(?::([^/]*))?@)?([^/@]+)(.*)", re.I | re.S)
_SUPPORTED = re.compile(r"(https?|ssh|git|file)://[^-]|~?/|(\w[\w.-]*@)?\w[\w.-]*:(?!:|//)", re.I)
_BAD_BRANCH = re.compile(r"^[-/.]|[/.]$|\.lock(/|$)|\.\.|//|/\.|@\{|[\0- \x7f~^:?*\[\\]|^(@|HEAD)$")
_HELPER = (
    '!f() { test "$1" = get && printf "username=%s\\npassword=%s\\n"'
    ' "$AGENTCONSOLE_GIT_USER" "$AGENTCONSOLE_GIT_TOKEN"; }; f'
)
ADVICE = {
    r"non-fast-forward|fetch first": (
        f"The branch has commits that this session lacks, and {OVERTAKEN}. "
        "Bring them into the worktree, then push again."
    ),
    r"hook declined|protected branch": "The host's rules refuse this push; see its message.",
    r"Host key verification|HOST IDENTIFICATION": (
        "Check the host's key, and correct this machine's known_hosts file."
    ),
    r"Authentication failed|could not read (User|Pass)|Permission|denied|: 40[13]|Load key": (
        "Check the repository's credential, and that it has the access needed."
    ),
    r"resolve host|Connection refused|[Cc]ould(n't| not) connect|Failed to connect|timed out": (
        "Check the URL, and that this machine can reach the host."
    ),
    r"": "Check the repository's URL and credential.",
}


def secrets_of(repository: wire.RepositorySpec) -> list[str]:
    user, token = _login(repository)
    return [repository.credential, *with_basic(token, user)]


def with_basic(token: str, user: str = "x-access-token") -> list[str]:
    """As it is, and as Git sends it."""
    return [token, base64.b64encode(f"{user}:{token}".encode()).decode()] if token else []


def _login(repository: wire.RepositorySpec) -> tuple[str, str]:
    """A password that was pasted as part of the URL is treated as a token."""
    if repository.credential_kind == "token":
        return repository.username or "x-access-token", repository.credential.strip()
    parts = _HTTP.fullmatch(repository.url.strip())
    return (unquote(parts[2]), unquote(parts[3])) if parts and parts[3] else ("", "")


def public_url(repository: wire.RepositorySpec) -> str:
    url = repository.url.strip()
    if not _SUPPORTED.match(url) or re.search(r"[\0-\x1f]", url):
        message = "The repository's URL must be an HTTP(S) or SSH address, or an absolute path."
        raise Failed("machine", message, CORRECT_IT)
    if (parts := _HTTP.fullmatch(url)) and _login(repository)[1]:
        return parts[1] + parts[4] + parts[5]
    return str(Path(url).expanduser()) if url.startswith("~") else url


def check_branch(name: str, advice: str = CORRECT_IT) -> str:
    if not name or _BAD_BRANCH.search(name):
        raise Failed("machine", f"{name!r} is not a valid branch name.", advice)
    return name


@dataclass
class Listing:
    branches: dict[str, str]  # Name to commit.
    default: str

    @property
    def any_commit(self) -> str:
        return next(iter(self.branches.values()), "")

    def base_branch(self, repository: wire.RepositorySpec) -> str:
        """Empty for an empty repository."""
        wanted = repository.base_branch.strip()
        name = check_branch(wanted) if wanted else self.default
        if not self.branches:
            return ""
        if name not in self.branches:
            what = f"branch {name}" if wanted else "default branch"
            names = ", ".join(list(self.branches)[:10])
            message = f"The repository has no {what}. Its branches include {names}."
            raise Failed("machine", message, "Set the base branch in the repository's settings.")
        return name


@dataclass
class Remote:
    url: str
    env: dict[str, str]
    options: list[str]
    masker: Masker = field(default_factory=Masker)

    async def git(
        self, cwd: Path, doing: str, *arguments: str, timeout: float = TIMEOUT_SECONDS
    ) -> str:
        try:
            return await git(cwd, *self.options, *arguments, env=self.env, timeout=timeout)
        except GitFailed as error:
            lines = [line for line in error.reason.splitlines() if not line.startswith("hint:")]
            reason = self.masker.text("\n".join(lines[-12:]))
            advice = next(text for sign, text in ADVICE.items() if re.search(sign, reason))
            raise Failed("machine", f"Could not {doing} {self.url}:\n{reason}\n", advice) from None

    async def listing(self, cwd: Path) -> Listing:
        arguments = ("ls-remote", "--symref", "--", self.url, "HEAD", "refs/heads/*")
        text = await self.git(cwd, "read", *arguments, timeout=LISTING_SECONDS)
        found = re.findall(r"^(\w+)\trefs/heads/(.+)$", text, re.M)
        branches = {name: commit for commit, name in found}
        named = re.findall(r"^ref: refs/heads/(.+)\tHEAD$", text, re.M)
        guesses = [*named, "main", "master", *(branches if len(branches) == 1 else ())]
        return Listing(branches, next((name for name in guesses if name in branches), ""))

    async def push(self, cwd: Path, commit: str, branch: str, *, dry_run: bool = False) -> None:
        options = ["--quiet", "--no-follow-tags", "--recurse-submodules=no", "--no-signed"]
        options += ["--dry-run"] if dry_run else []
        target = f"{commit}:refs/heads/{branch}"
        timeout = LISTING_SECONDS if dry_run else TIMEOUT_SECONDS
        await self.git(cwd, "push to", "push", *options, "--", self.url, target, timeout=timeout)


async def _with_token(data: Path, repository: wire.RepositorySpec) -> wire.RepositorySpec:
    wanted = tokens.Wanted(ticket=repository.ticket)
    token = await transfers.token(Enrolments(data, None, None), wanted)
    if not token.value:
        message = f"There is no token for {repository.url}. {token.problem}"
        raise Failed("platform", message, "Try again, or have an admin look at the connection.")
    return repository.model_copy(update={"credential": token.value})


@contextlib.asynccontextmanager
async def connect(data: Path, repository: wire.RepositorySpec) -> AsyncIterator[Remote]:
    url = public_url(repository)
    if repository.ticket:
        repository = await _with_token(data, repository)
    # The owner's own settings apply: they hold proxies, certificates and the machine's credentials.
    located = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
    env = {name: value for name, value in os.environ.items() if name not in located} | {
        "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
        "GIT_ASKPASS": "",
        "SSH_ASKPASS_REQUIRE": "never",
        "GCM_INTERACTIVE": "never",
    }
    remote = Remote(url, env, ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=300"])
    remote.masker.learn(secrets_of(repository))
    http, kind = _HTTP.fullmatch(url), repository.credential_kind
    user, token = _login(repository)
    if kind != "machine" and not repository.credential.strip():
        raise Failed("machine", "The repository's credential is empty.", CORRECT_IT)
    if token:
        if not http or re.search(r"[\0-\x1f]", user + token):
            raise Failed("machine", "A token is one line, and needs an HTTP(S) URL.", CORRECT_IT)
        env |= {"AGENTCONSOLE_GIT_USER": user, "AGENTCONSOLE_GIT_TOKEN": token}
        # Only for this host, which may redirect; and no helper of the owner's gets to store it.
        helper = f"credential.{http[1]}{http[4]}.helper={_HELPER}"
        remote.options += ["-c", "credential.helper=", "-c", helper]
    if kind != "deploy_key":
        yield remote
        return
    if http:
        message = "A deploy key needs an SSH URL, such as git@example.com:team/project.git."
        raise Failed("machine", message, CORRECT_IT)
    async with scratch_folder(data) as folder:
        # ssh refuses a key as a browser sends it: with CRLF, and without the last newline.
        files.write_file(
            folder, "key", "\n".join(repository.credential.strip().splitlines()) + "\n"
        )
        env["GIT_SSH_COMMAND"] = _ssh_command(folder / "key", data / "known_hosts")
        yield remote


def _ssh_command(key: Path, known_hosts: Path) -> str:
    def quoted(path: Path) -> str:
        return '"' + str(path).replace("%", "%%") + '"'

    options = {
        "IdentityFile": quoted(key),
        "IdentitiesOnly": "yes",
        "IdentityAgent": "none",
        "BatchMode": "yes",
        "ConnectTimeout": "30",
        "StrictHostKeyChecking": "accept-new",
        "UserKnownHostsFile": f"{quoted(known_hosts)} {quoted(Path.home() / '.ssh/known_hosts')}",
        "LogLevel": "ERROR",
    }
    return shlex.join(["ssh", "-F", os.devnull, *(f"-o{k}={v}" for k, v in options.items())])


async def check(data: Path, repository: wire.RepositorySpec) -> str:
    """What the Test button shows."""
    async with connect(data, repository) as remote, scratch_folder(data) as folder:
        listing = await remote.listing(folder)
        found = "The repository is empty."
        if base := listing.base_branch(repository):
            count = len(listing.branches)
            found = (
                f"Found {count} branch{'' if count == 1 else 'es'}. "
                f"Sessions start from {base}, now at {listing.branches[base][:10]}."
            )
        await init_bare(folder, listing.any_commit)
        author = isolated() | environment.identity(repository)
        tree = await git(folder, "mktree")
        commit = await git(folder, "commit-tree", "-m", "Check", tree, env=author)
        try:
            await remote.push(folder, commit, f"agentconsole-check-{commit[:10]}", dry_run=True)
        except Failed as refusal:
            return f"{found} Pushing would fail. {refusal}"
        return f"{found} The host accepts this credential for pushing."
