"""What a member may answer for each kind of input, and the details that an answer brings."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError

from agentconsole.jobs.catalogue import Input, Template
from agentconsole.jobs.filling import Answers
from agents.forms import UNREADY, readiness
from agents.mcp.models import Effect, McpServer
from agents.models import SCRIPT_RUNTIME, Agent, Machine, Pool, Repository
from agents.skills.models import Library
from approvals import matching, shell
from core.errors import Invalid
from orgs.models import Group, Member, check_name
from platforms import github
from platforms.github.access.repositories import chat_of
from platforms.models import Connection
from sessions import places
from sessions.models import Place
from triggers.schedules import times

MAX_TEXT_CHARS = 500
MAX_NAME_CHARS = 40  # Other names are made by adding to it.
NO_CHATS = ("github", "linear")
UPSTREAM = re.compile(
    r"(?:(?:https?://|git@|(?=[\w-]+\.))(?:www\.)?(?P<host>[\w.-]+)(?::\d+/|[:/]))?"
    r"(?P<name>[\w-]+/[\w.-]+)(?:[/?#].*)?"
)
Details = dict[str, Any]


@dataclass(frozen=True)
class Option:
    label: str
    details: Callable[[], Details] = dict


class Asking:
    """One member's answers to a template. What they leave out gets its default."""

    def __init__(self, member: Member, template: Template, given: Mapping[str, str]) -> None:
        self.member, self.template, self.inputs = member, template, template.inputs
        if unknown := sorted(given.keys() - self.inputs.keys()):
            raise Invalid(f"There is no input {unknown[0][:100]}. Give: {', '.join(self.inputs)}.")
        self.values: dict[str, str] = {}
        self.options: dict[str, dict[str, Option]] = {}  # Only for those that are picked.
        for name, wanted in self.inputs.items():
            if (options := self.options_for(wanted)) is not None:
                self.options[name] = options
            value = given[name].strip() if name in given else self.default(name)
            self.values[name] = value.removeprefix("#") if wanted.kind == "place" else value

    @property
    def machine(self) -> Machine | Pool | None:
        return hosts(self.member).get(self.values["machine"])

    def options_for(self, wanted: Input) -> dict[str, Option] | None:
        match wanted.kind:
            case "machine":
                return {value: host_option(host) for value, host in hosts(self.member).items()}
            case "runtime":
                return runtimes(self.machine)
            case "repository":
                return dict(repositories(self.member, wanted))
            case "place":
                return dict(shared_places(self.member, wanted))
            case "mcp_server":
                return dict(mcp_servers(self.member))
            case "group":
                groups = Group.objects.visible_to(self.member).exclude(name=Group.EVERYONE)
                return {group.name: Option(group.name) for group in groups.order_by("name")}
            case "choice":
                return {value: Option(label) for value, label in wanted.choices.items()}
        return None

    def default(self, name: str) -> str:
        """Where to post and what to work on are never guessed."""
        wanted, options = self.inputs[name], self.options.get(name)
        if wanted.kind == "name":
            return free_name(self.member, wanted.default)
        if options and wanted.kind in ("machine", "runtime") and wanted.default not in options:
            return "" if wanted.optional else next(iter(options))
        return wanted.default

    def answer(self, name: str) -> Answers:
        wanted, value, options = self.inputs[name], self.values[name], self.options.get(name)
        if not value:
            if wanted.optional:
                return {name: ""}
            raise Invalid("This needs an answer.", name)
        if len(value) > MAX_TEXT_CHARS or not value.isprintable():
            raise Invalid(f"Use one line of up to {MAX_TEXT_CHARS} characters.", name)
        if options is not None and value not in options:
            offered = ", ".join(list(options)[:20]) or "none yet"
            raise Invalid(f"You cannot choose {value} here. There are: {offered}.", name)
        try:
            details = options[value].details() if options else READERS[wanted.kind](value)
            self.check_beside_others(name, details)
        except Invalid as refusal:
            raise Invalid(str(refusal), name) from None
        return {name: value} | {f"{name}.{key}": detail for key, detail in details.items()}

    def check_beside_others(self, name: str, details: Details) -> None:
        wanted, value = self.inputs[name], self.values[name]
        if wanted.optional and wanted.kind in ("repository", "mcp_server"):
            for key, other in self.inputs.items():
                if key != name and (other.kind, self.values[key]) == (wanted.kind, value):
                    raise Invalid(f"That is “{other.label}” already. Choose another, or none.")
        # On GitHub the same owner and name may be a stranger's.
        if (host := details.get("host")) and host not in github_hosts(self.member):
            raise Invalid(f"It must be on the GitHub that you have connected, and not on {host}.")

    def answers(self) -> Answers:
        return {key: value for name in self.inputs for key, value in self.answer(name).items()}


def hosts(member: Member) -> dict[str, Machine | Pool]:
    """By the answer that stands for each. No name holds a colon."""
    machines = Machine.objects.usable_by(member).order_by("created_at")
    pools = Pool.objects.usable_by(member).order_by("created_at")
    return {each.name: each for each in machines} | {f"pool:{each.name}": each for each in pools}


def host_option(host: Machine | Pool) -> Option:
    label = f"The pool {host.name}" if isinstance(host, Pool) else host.name
    return Option(label, partial(dict, name=host.name, page=f"{host.kind}s/{host.name}"))


def runtimes(machine: Machine | Pool | None) -> dict[str, Option] | None:
    """The readiest first. A machine that has never reported may have any."""
    reported = sorted(machine.runtimes(), key=readiness) if machine else []
    talking = [info for info in reported if info.name != SCRIPT_RUNTIME]
    return {info.name: Option(info.title + UNREADY.get(info.state, "")) for info in talking} or None


def repositories(member: Member, wanted: Input) -> Iterator[tuple[str, Option]]:
    for repository in Repository.objects.managed_by(member).order_by("name"):
        if not wanted.github or chat_of(repository):
            yield repository.name, Option(repository.name, partial(of_repository, repository))


def github_hosts(member: Member) -> set[str | None]:
    connections = Connection.objects.filter(org=member.org_id, platform=github.TRAITS.name)
    return {urlsplit(one.base_url).hostname for one in connections}


def of_repository(repository: Repository) -> Details:
    place = chat.place if (chat := chat_of(repository)) else None
    return {
        "url": repository.url,
        "place": place.name if place else "",
        "public": route(place) if place and place.kind == Place.Kind.EXTERNAL else "",
        "elsewhere": "" if place else repository.name,
    }


def shared_places(member: Member, wanted: Input) -> Iterator[tuple[str, Option]]:
    found = places.shared_places(member).exclude(kind=Place.Kind.DIRECT)
    found = found.exclude(chat__is_gone=True).filter(kind__in=wanted.kinds or Place.Kind.values)
    if wanted.platforms:
        found = found.filter(platform__in=wanted.platforms)
    else:
        found = found.exclude(platform__in=NO_CHATS)
    for place in found:
        yield place.name, Option(route(place), partial(dict, route=route(place)))


def route(place: Place) -> str:
    return f"{place} ({place.kind})"


def mcp_servers(member: Member) -> Iterator[tuple[str, Option]]:
    for server in McpServer.objects.enablable_by(member).exclude(listed_at=None).order_by("name"):
        yield server.name, Option(server.name, partial(of_server, server))


def of_server(server: McpServer) -> Details:
    effects = {t.name: Effect.ALLOW if t.read_only else Effect.DENY for t in server.tools.all()}
    return {
        "read_only": {name: effect.value for name, effect in effects.items()},
        "unmarked": "" if Effect.ALLOW in effects.values() else server.name,
    }


def free_name(member: Member, stem: str) -> str:
    """A deleted agent leaves its library behind, under its name."""
    taken = {
        name.lower()
        for model in (Agent, Library)
        for name in model.objects.filter(
            org=member.org_id, removed_at=None, name__istartswith=stem
        ).values_list("name", flat=True)
    }
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def read_name(text: str) -> Details:
    try:
        check_name(text)
    except ValidationError as error:
        raise Invalid(error.messages[0]) from None
    if len(text) > MAX_NAME_CHARS:
        raise Invalid(f"Use up to {MAX_NAME_CHARS} characters.")
    return {}


def read_command(text: str) -> Details:
    """Each of its parts is allowed, also with more words, as for one test alone."""
    command = shell.parse(text)
    if not (command.understood and command.parts) or "$" in text or "`" in text:
        raise Invalid("Give plain commands, joined by && if need be, or name a script.")
    patterns = [
        matching.spell(part) + ("" if shell.REDIRECTION.fullmatch(part[0]) else " *")
        for part in dict.fromkeys(command.parts)
    ]
    return {"rules": [{"effect": "allow", "subject": "command", "pattern": p} for p in patterns]}


def read_upstream(text: str) -> Details:
    """People paste its address, often that of its releases."""
    if not (found := UPSTREAM.fullmatch(text)):
        raise Invalid("Give its address, or its owner and name, such as django/django.")
    return {"name": found["name"].removesuffix(".git"), "host": (found["host"] or "").lower()}


def read_time(text: str) -> Details:
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text)):
        raise Invalid("Give a time such as 08:30.")
    return {"hour": int(found[1]), "minute": int(found[2])}


def read_zone(text: str) -> Details:
    times.checked_zone(text)
    return {}


READERS: dict[str, Callable[[str], Details]] = {
    "name": read_name,
    "command": read_command,
    "upstream": read_upstream,
    "time": read_time,
    "timezone": read_zone,
    "text": lambda text: {},
    "runtime": lambda text: {},
}
