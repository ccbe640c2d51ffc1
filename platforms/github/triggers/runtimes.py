"""Which runtime and model look at a pull request: by who wrote it, by rule or by judgement."""

import re
from dataclasses import dataclass

from agents.models import SCRIPT_RUNTIME, Agent
from platforms.github import clients
from platforms.github.happenings import Pull
from platforms.github.reviews.models import OpenedPull
from platforms.github.triggers.filters import matches
from platforms.github.triggers.models import RepositoryTrigger, RuntimeRule, Subject
from platforms.github.triggers.occasions import MAX_TEXT_CHARS, Occasion, storable
from platforms.models import Chat
from sessions import places, seams, threads
from sessions.arrival import Incoming
from sessions.models import Message
from sessions.waking import Author

OPPOSITES = {"claude": "codex", "codex": "claude"}
MAKERS = {"anthropic.com": "claude", "openai.com": "codex"}
TOOLS = ("claude", "codex", "gemini", "opencode", "copilot", "cursor", "aider")
TRAILER = re.compile(r"^(co-authored|assisted|generated)-by:(.{1,300})$", re.MULTILINE)
# Anyone may be called Claude, so a co-author also needs a tool's kind of address.
TOOLS_ADDRESS = re.compile(rf"<(?:noreply|{'|'.join(TOOLS)})@([\w.-]+)>|\[bot\]")
MAX_COMMITS = 250  # GitHub lists no more.


@dataclass(frozen=True)
class Choice:
    runs_on: tuple[str, str] | None = None  # None for the agent's own.
    why: str = ""
    say: seams.Say | None = None


def opened_by(chat: Chat, pull: Pull) -> OpenedPull | None:
    is_ours = pull.author.name == clients.of(chat.connection).login and not pull.is_fork
    return OpenedPull.objects.of(chat.place, pull.number, pull.branch if is_ours else "")


def tool_in(text: str) -> str:
    return next((word for word in re.findall("[a-z]+", text.lower()) if word in TOOLS), "")


def tool_in_trailers(message: str) -> str:
    for kind, value in TRAILER.findall(message.lower()):
        address = TOOLS_ADDRESS.search(value)
        tool = tool_in(value) or MAKERS.get(address[1] if address else "", "")
        if tool and (address or kind != "co-authored"):
            return tool
    return ""


def writer(chat: Chat, pull: Pull) -> tuple[str, str]:
    """The runtime that wrote it and how we know, or nothing. The one with most commits counts."""
    if opened := opened_by(chat, pull):
        return opened.runtime, "our own record"
    path = f"/pulls/{pull.number}/commits"
    commits = clients.of(chat.connection).pages(chat.remote_id, path, most=MAX_COMMITS)
    if tools := [tool for c in commits if (tool := tool_in_trailers(c["commit"]["message"]))]:
        return max(tools, key=tools.count), "a commit's trailer"
    if tool := next(filter(None, map(tool_in, pull.labels)), ""):
        return tool, "a label"
    return (tool_in(pull.author.name), "its author's name") if pull.author.is_bot else ("", "")


def ruling(trigger: RepositoryTrigger, occasion: Occasion) -> tuple[RuntimeRule, str] | None:
    """The first rule that holds, with why."""
    agent, rules, pull = trigger.agent, trigger.rules, occasion.pull
    for one, other in OPPOSITES.items() if trigger.cross_review and pull else ():
        model = agent.model if other == agent.runtime else ""
        rules.append(RuntimeRule(when="written_by", matches=one, runtime=other, model=model))
    is_asked = pull and any(rule.when == "written_by" for rule in rules)
    wrote, source = writer(occasion.chat, pull) if pull and is_asked else ("", "")
    known = {
        "written_by": [wrote],
        "author": [occasion.author],
        "label": list(occasion.issue.labels) if occasion.issue else [],
        "branch": [occasion.branch],
    }
    for rule in rules:
        values = (pull and occasion.paths) or [] if rule.when == "path" else known[rule.when]
        if any(value and matches(rule.matches, value) for value in values):
            if rule.when == "written_by":
                return rule, f"{agent.host.title_of(wrote)} wrote it, going by {source}"
            return rule, f"a {rule.when} matches {rule.matches}"
    return None


def lack(agent: Agent, runtime: str, *, has_secrets: bool = True) -> str:
    machine = agent.host
    info, title = machine.runtime(runtime), machine.title_of(runtime)
    if runtime == agent.runtime or not machine.runtimes():  # It has yet to report.
        return ""
    if info is None or info.state != "ready":
        return f"{machine.name} lacks {title}"
    if info.login == "signed_out" and not (has_secrets and own_key(agent, runtime)):
        return f"{title} is not signed in on {machine.name}"
    return ""


def own_key(agent: Agent, runtime: str) -> str:
    """The agent's secret without which that runtime has no login, if there is one."""
    info = agent.host.runtime(runtime)
    keys = info.key_variables if info and info.login == "signed_out" else []
    return min(set(keys) & set(agent.secret_names), default="")


def choose(trigger: RepositoryTrigger, occasion: Occasion) -> Choice:
    """For a new session. It asks GitHub and judgements, so call it in no transaction."""
    agent, say = trigger.agent, None
    if agent.runtime == SCRIPT_RUNTIME or occasion.issue is None:
        return Choice()
    if found := ruling(trigger, occasion):
        runs_on, why = (found[0].runtime, found[0].model), found[1]
    else:
        # In a place with no gates of its own, since only the agent's has a say in this.
        text = storable(occasion.text[:MAX_TEXT_CHARS])
        asked = Incoming(Author(Message.Kind.BOT, "GitHub"), text, to=agent)
        say = threads.consult(places.editors_place(agent), None, asked).say
        if say is None or agent.pk not in say.runtimes:
            return Choice(say=say)
        runs_on, why = say.runtimes[agent.pk], "the agent's gate for runtimes chose that"
    subject = Subject.objects.filter(chat=occasion.chat, number=occasion.issue.number)
    has_secrets = trigger.with_secrets or subject.filter(standing=Subject.Standing.WRITER).exists()
    if lacking := lack(agent, runs_on[0], has_secrets=has_secrets):
        wanted = f"It should run on {agent.host.title_of(runs_on[0])}, since {why}."
        return Choice(None, f"{wanted} But {lacking}, so it runs on {agent.runtime_title}.", say)
    named = " with ".join(filter(None, [agent.host.title_of(runs_on[0]), runs_on[1]]))
    return Choice(runs_on, f"It runs on {named}, since {why}.", say)
