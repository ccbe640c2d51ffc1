"""Reading and changing one issue in Linear."""

from collections.abc import Callable, Collection
from contextlib import suppress

from core.markdown import quoted
from platforms.contract import PlatformError
from platforms.linear import reading, teams, wording
from platforms.linear.activities import OPEN
from platforms.linear.client import Client, Json, Repeated

OTHER = f"{teams.WHERE} identifier title"
LOOK_UP = f"""query($id: String!) {{ issue(id: $id) {{ {OTHER} url description state {{ name type }}
  team {{ states(first: 50) {{ nodes {{ id name type position }} }} }} }} }}"""
DETAILS = f"""query($id: String!) {{ issue(id: $id) {{ priorityLabel branchName
  assignee {{ name }} labels(first: 20) {{ nodes {{ name }} }}
  attachments(first: 20) {{ nodes {{ title url }} }} parent {{ {OTHER} }}
  children(first: 20) {{ nodes {{ {OTHER} }} }}
  relations(first: 20) {{ nodes {{ type relatedIssue {{ {OTHER} }} }} }}
  inverseRelations(first: 20) {{ nodes {{ type issue {{ {OTHER} }} }} }}
  comments(first: 20) {{ nodes {{ {reading.COMMENT} }} }} }} }}"""
SEARCH = f"""query($filter: IssueFilter, $size: Int) {{ issues(first: $size, filter: $filter) {{
  nodes {{ {OTHER} state {{ name }} }} }} }}"""
LABELS = """query($filter: IssueLabelFilter) { issueLabels(first: 250, filter: $filter) {
  nodes { id name } } }"""
UPDATE = """mutation($id: String!, $input: IssueUpdateInput!) {
  issueUpdate(id: $id, input: $input) { success } }"""
COMMENT = "mutation($input: CommentCreateInput!) { commentCreate(input: $input) { success } }"
ATTACH = """mutation($issue: String!, $url: String!, $title: String, $id: String) {
  attachmentLinkURL(issueId: $issue, url: $url, title: $title, id: $id) { success } }"""
RELATE = """mutation($input: IssueRelationCreateInput!) {
  issueRelationCreate(input: $input) { success } }"""
PRIORITIES = ("none", "urgent", "high", "medium", "low")
INVERSES = {"blocks": "blocked by", "duplicate": "duplicated by"}
MAX_COMMENT_CHARS = 2000
MAX_FOUND = 25


def look_up(client: Client, name: str) -> Json:
    return dict(client.ask(LOOK_UP, id=name)["issue"])


def search(client: Client, query: str, chats: Collection[str]) -> list[Json]:
    """In those chats' teams. One more than is listed, to know whether there are more."""
    has_words = [
        {"or": [{part: {"containsIgnoreCase": word}} for part in ("title", "description")]}
        for word in query.split()
    ]
    team_ids = sorted({chat.partition("/")[0] for chat in chats})
    wanted = {"team": {"id": {"in": team_ids}}, "and": has_words}
    return list(client.ask(SEARCH, filter=wanted, size=MAX_FOUND + 1)["issues"]["nodes"])


def listing(found: list[Json]) -> str:
    lines = [f"{i['identifier']} ({i['state']['name']}): {i['title']}" for i in found[:MAX_FOUND]]
    lines += ["(There are more: add a word.)"] if found[MAX_FOUND:] else []
    return "\n".join(lines) or "No issue within your reach has all of those words."


def show(client: Client, issue: Json, may_read: Callable[[Json], bool]) -> str:
    """Other issues are named only if they could be read too."""
    more = client.ask(DETAILS, id=issue["id"])["issue"]
    others = [
        *([("parent", more["parent"])] if more["parent"] else []),
        *(("sub-issue", child) for child in more["children"]["nodes"]),
        *((r["type"], r["relatedIssue"]) for r in more["relations"]["nodes"]),
        *(
            (INVERSES.get(r["type"], r["type"]), r["issue"])
            for r in more["inverseRelations"]["nodes"]
        ),
    ]
    facts = [
        ("url", issue["url"]),
        ("state", issue["state"]["name"]),
        ("the team's states", ", ".join(state["name"] for state in states(issue))),
        ("priority", more["priorityLabel"]),
        ("assignee", (more["assignee"] or {}).get("name")),
        ("labels", ", ".join(label["name"] for label in more["labels"]["nodes"])),
        ("branch", more["branchName"]),
        *(("link", f"{link['title']} {link['url']}") for link in more["attachments"]["nodes"]),
        *((how, f"{o['identifier']} {o['title']}") for how, o in others if may_read(o)),
    ]
    parts = [f"{issue['identifier']}: {issue['title']}"]
    parts += ["\n".join(f"{name}: {value}" for name, value in facts if value)]
    parts += [quoted(issue["description"] or "")]
    for comment in sorted(more["comments"]["nodes"], key=reading.seconds):
        if author := reading.author(comment):
            parts.append(f"{author.name} wrote:\n{quoted(comment['body'][:MAX_COMMENT_CHARS])}")
    return "\n\n".join(filter(None, parts))


def states(issue: Json) -> list[Json]:
    return sorted(issue["team"]["states"]["nodes"], key=lambda state: state["position"])


def choose(kind: str, name: str, choices: list[Json]) -> str:
    for choice in choices:
        if choice["name"].lower() == name.strip().lower():
            return str(choice["id"])
    known = ", ".join(choice["name"] for choice in choices) or "none"
    raise PlatformError(f"The team has no {kind} {name}. It has: {known}.")


def create(client: Client, team: str, wanted: Json, own_id: str) -> Json:
    text = {"title": wanted["title"], "description": wording.quiet(wanted.get("description", ""))}
    with suppress(Repeated):
        client.ask(OPEN, input=text | {"id": own_id, "teamId": team})
    return look_up(client, own_id)


def move(client: Client, issue: Json, kind: str) -> str:
    """To the team's first state of that kind. Returns its name."""
    state = next((state for state in states(issue) if state["type"] == kind), None)
    if state is None:
        raise PlatformError(f"The team has no {kind} state.")
    client.ask(UPDATE, id=issue["id"], input={"stateId": state["id"]})
    return str(state["name"])


def update(client: Client, issue: Json, wanted: Json, own_id: str) -> None:
    """Names are looked up first, so a wrong one changes nothing."""
    changes: Json = {"title": wanted["title"]} if "title" in wanted else {}
    if "description" in wanted:
        before = issue["description"] or ""
        changes["description"] = wording.quiet(wanted["description"], before=before)
    if "state" in wanted:
        changes["stateId"] = choose("state", wanted["state"], states(issue))
    if "priority" in wanted:
        changes["priority"] = PRIORITIES.index(wanted["priority"])
    if wanted.keys() & {"add_labels", "remove_labels"}:
        owners = [{"team": {"id": {"eq": issue["team"]["id"]}}}, {"team": {"null": True}}]
        labels = client.ask(LABELS, filter={"or": owners})["issueLabels"]["nodes"]
        for name, field in (("add_labels", "addedLabelIds"), ("remove_labels", "removedLabelIds")):
            if name in wanted:
                changes[field] = [choose("label", label, labels) for label in wanted[name]]
    if changes:
        client.ask(UPDATE, id=issue["id"], input=changes)
    if "comment" in wanted:
        comment = {"id": own_id, "issueId": issue["id"], "body": wording.quiet(wanted["comment"])}
        with suppress(Repeated):
            client.ask(COMMENT, input=comment)


def attach(client: Client, issue: Json, url: str, title: str, own_id: str) -> None:
    with suppress(Repeated):
        client.ask(ATTACH, issue=issue["id"], url=url, title=title or None, id=own_id)


def relate(client: Client, issue: Json, other: Json, relation: str, own_id: str) -> None:
    if relation == "blocked_by":
        issue, other, relation = other, issue, "blocks"
    pair = {"issueId": issue["id"], "relatedIssueId": other["id"]}
    with suppress(Repeated):
        client.ask(RELATE, input=pair | {"type": relation, "id": own_id})
