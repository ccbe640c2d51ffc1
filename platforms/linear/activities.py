"""All that the app says in Linear: a session's activities, plan and links, and new issues."""

import hashlib
from contextlib import suppress
from uuid import UUID

from platforms.contract import Gone, Posted, Progress, Settings, Step, Target
from platforms.linear import reading, teams, wording
from platforms.linear.client import Client, Json, Repeated

SESSION = f"""id status plan createdAt appUser {{ id }} creator {{ id }} issue {{ {teams.WHERE} }}
  comment {{ body user {{ id }} externalThread {{ type }} }}"""
ONE_SESSION = f"query($id: String!) {{ agentSession(id: $id) {{ {SESSION} }} }}"
ON_ISSUE = f"""query($id: String!) {{ issue(id: $id) {{ {teams.WHERE}
  comments(first: 50) {{ nodes {{ agentSession {{ {SESSION} }} }} }} }} }}"""
BEGIN = f"""mutation($id: String!) {{
  agentSessionCreateOnIssue(input: {{issueId: $id}}) {{ agentSession {{ {SESSION} }} }} }}"""
ACTIVITY = "query($id: String!) { agentActivity(id: $id) { id } }"
ISSUE = "query($id: String!) { issue(id: $id) { id } }"
OPEN = "mutation($input: IssueCreateInput!) { issueCreate(input: $input) { success } }"

TYPES = {"answer": "response", "failure": "error", "aside": "thought"}
STATUSES = {"in_progress": "inProgress"}
VERBS = {
    "read": "Read",
    "edit": "Edit",
    "delete": "Delete",
    "move": "Move",
    "search": "Search",
    "execute": "Run",
    "fetch": "Fetch",
    "": "Steps",
}
AWAITING = ("pending", "active", "stale")
MOVED = "This issue has been moved or shared since the agent was asked. Ask again."
MAX_TITLE_CHARS = 120
MAX_STEP_CHARS = 300
MAX_BEGUN = 1000


def action(step: Step) -> Json:
    """One that is under way is replaced by whatever comes next."""
    verb = VERBS.get(step.kind, "Use")
    content = {"type": "action", "action": verb, "parameter": line(step).removeprefix(f"{verb} ")}
    content |= {"result": "Failed"} if step.status == "failed" else {}
    return {"content": content, "ephemeral": step.status not in ("completed", "failed")}


def line(step: Step) -> str:
    return wording.quiet(" ".join(step.text[:MAX_STEP_CHARS].split())) or "…"


def at_rest(plan: object) -> Json:
    """The change after which no step is shown as under way, if one is needed."""
    steps = plan if isinstance(plan, list) else []
    rested = [s | {"status": "pending"} if s["status"] == "inProgress" else s for s in steps]
    return {"plan": rested} if rested != steps else {}


class Activities:
    def __init__(self, settings: Settings, client: Client) -> None:
        self.settings, self.client = settings, client
        self.begun: dict[str, str] = {}  # By issue, the latest sessions that we began ourselves.

    def note_begun(self, issue: str, session: str) -> None:
        self.begun = dict([*list(self.begun.items())[-MAX_BEGUN:], (issue, session)])

    def own_id(self, mark: str) -> str:
        """Linear refuses an id that it has seen, so nothing with a mark is said twice."""
        digest = hashlib.sha256(f"{self.settings.hook_secret} {mark}".encode()).digest()
        return str(UUID(bytes=digest[:16], version=4))

    def send(self, session: str, activities: list[Json], changes: Json | None = None) -> None:
        """In one request, which Linear carries out in order."""
        values: Json = {f"a{n}": a | {"agentSessionId": session} for n, a in enumerate(activities)}
        names = [f"${name}: AgentActivityCreateInput!" for name in values]
        fields = [f"{name}: agentActivityCreate(input: ${name}) {{ success }}" for name in values]
        if changes:
            values |= {"id": session, "changes": changes}
            names.append("$id: String!, $changes: AgentSessionUpdateInput!")
            fields.append("agentSessionUpdate(id: $id, input: $changes) { success }")
        with suppress(Repeated):
            self.client.ask(f"mutation({', '.join(names)}) {{ {' '.join(fields)} }}", **values)

    def say(self, session: str, kind: str, body: str, mark: str, **more: object) -> str:
        own = self.own_id(mark)
        self.send(session, [{"id": own, "content": {"type": kind, "body": body}} | more])
        return own

    def acknowledge(self, session: str) -> None:
        self.say(session, "thought", "Passing this on.", f"heard {session}", ephemeral=True)

    def turn_down(self, session: str, why: str) -> None:
        self.say(session, "error", why, f"turned down {session}")

    def give_up(self, thread: str) -> None:
        """After a move, when no chat of ours is the thread's any more."""
        if session := self.existing(Target("", thread)):
            self.turn_down(session["id"], MOVED)

    def existing(self, target: Target) -> Json | None:
        issue_id, _, session_id = (target.thread or "").partition("/")
        if session_id:
            return dict(self.client.ask(ONE_SESSION, id=session_id)["agentSession"])
        issue, bot = self.client.ask(ON_ISSUE, id=issue_id)["issue"], self.settings.bot
        sessions = filter(None, (comment["agentSession"] for comment in issue["comments"]["nodes"]))
        own = [s for s in sessions if bot and s["appUser"]["id"] == bot.id]
        unasked = [session for session in own if reading.thread_of(session) == issue_id]
        if not unasked and teams.chat_of(issue) != target.chat:
            raise Gone(MOVED)
        return max(unasked, key=reading.seconds, default=None)

    def session(self, target: Target) -> Json:
        """What was written for one chat's readers is not shown to another's."""
        session = self.existing(target)
        if session is None:
            made = self.client.ask(BEGIN, id=target.thread)["agentSessionCreateOnIssue"]
            session = made["agentSession"]
            self.note_begun(session["issue"]["id"], session["id"])
            self.settings.share({"issue": session["issue"]["id"], "session": session["id"]})
        if session["issue"] is None or reading.chat_of(session) != target.chat:
            self.turn_down(session["id"], MOVED)
            raise Gone(MOVED)
        return session

    def post(self, target: Target, body: str, tone: str, mark: str) -> Posted:
        if target.thread is None:
            return self.open_issue(target.chat, body, mark)
        return Posted(self.say(self.session(target)["id"], TYPES[tone], body, mark), target.thread)

    def open_issue(self, chat: str, body: str, mark: str) -> Posted:
        if "/" in chat:
            raise Gone("This place is a single issue, so no new thread can begin in it.")
        first = next((text for row in body.split("\n") if (text := row.strip("#*_`> "))), "Note")
        title, own = first.replace("\\", "")[:MAX_TITLE_CHARS], self.own_id(mark)
        with suppress(Repeated):
            fields = {"id": own, "teamId": chat, "title": title, "description": body}
            self.client.ask(OPEN, input=fields)
        return Posted(own, own)

    def find(self, target: Target, mark: str) -> Posted | None:
        own = self.own_id(mark)
        with suppress(Gone):
            self.client.ask(ACTIVITY if target.thread else ISSUE, id=own)
            return Posted(own, target.thread or own)
        return None

    def show(self, target: Target, progress: Progress) -> None:
        body = wording.literal(progress.headline)
        if progress.ending:
            if session := self.existing(target):
                last = {"content": {"type": TYPES[progress.ending], "body": body}}
                endings = [last] if session["status"] in AWAITING else []
                if (changes := at_rest(session["plan"])) or endings:
                    self.send(self.session(target)["id"], endings, changes)
            return
        activities = sorted(map(action, progress.actions), key=lambda a: a["ephemeral"])
        if body:
            activities.append({"content": {"type": "thought", "body": body}, "ephemeral": True})
        changes = {
            "plan": [
                {"content": line(step), "status": STATUSES.get(step.status, step.status)}
                for step in progress.plan
            ],
            "externalUrls": [{"label": label, "url": url} for label, url in progress.links],
        }
        self.send(self.session(target)["id"], activities, {k: v for k, v in changes.items() if v})
