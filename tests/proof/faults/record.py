"""All that is known after a run: from the database, and from those outside it."""

import json
import re
from dataclasses import dataclass, field

from tests.proof.faults.agent import JOB

WORD = re.compile(r"w\d+x\d+|answered\d+|noted")
OPERATION = re.compile(r"operation-(\d+)")
# What must have no row once all is quiet.
UNFINISHED = {
    "turns": "agent_sessions_turn WHERE state != 'ended'",
    "sessions": "agent_sessions_session WHERE state NOT IN ('idle', 'interrupted')",
    "approvals": "approvals_approval WHERE state = 'pending'",
    "gateway calls": "agent_sessions_call WHERE state != 'told'",
    "commands for machines": "agent_sessions_command",
    "outbox rows": "agent_sessions_outgoing WHERE state != 'done'",
    "events from Slack": "platforms_inbound WHERE state != 'done'",
    "webhook deliveries": "webhooks_delivery WHERE state != 'done'",
    "webhook runs": "triggers_run WHERE state = 'open'",
}


@dataclass
class Turn:
    session: str
    number: int
    jobs: list[int]
    state: str
    outcome: str


@dataclass
class Event:
    seq: int
    turn: int
    kind: str
    block: str
    data: dict


@dataclass
class View:
    session: str
    seqs: list[int] = field(default_factory=list)
    blocks: set[str] = field(default_factory=set)
    drawn: dict[str, list[str]] = field(default_factory=dict)  # Each state of each text block.
    connections: int = 0

    @property
    def seq(self):
        return self.seqs[-1] if self.seqs else 0


@dataclass
class Record:
    jobs: list
    acknowledged: set[int]
    turns: list[Turn]
    transcripts: dict[str, list[Event]]
    approvals: list[tuple[int, str]]  # A job, and how its request ended.
    unfinished: dict[str, int]
    views: list[View]
    heard: list[int]  # By the agent's journal.
    ran: list[int]  # By that journal, and by the MCP server's.
    posted: list[int]  # The jobs that each message in a room or in Slack answers.
    unknown_outcomes: set[int]  # Calls to the MCP server that a killed process had in hand.
    cut_off: set[tuple[str, int]]  # The turns that a daemon held when it was killed.
    tracebacks: list[str]


def unfinished(query):
    counts = {
        name: query(f"SELECT COUNT(*) FROM {rows}")[0][0] for name, rows in UNFINISHED.items()
    }
    return {name: count for name, count in counts.items() if count}


def turns(query):
    rows = query(
        "SELECT session_id, number, CAST(inbox AS TEXT), state, outcome FROM agent_sessions_turn"
    )
    return [
        Turn(session, number, jobs_in(json.loads(inbox)), state, outcome)
        for session, number, inbox, state, outcome in rows
    ]


def jobs_in(inbox):
    return [int(number) for entry in inbox for number, _ in JOB.findall(entry["text"])]


def transcripts(query):
    found = {}
    columns = "session_id, seq, turn, kind, block, CAST(data AS TEXT)"
    for session, *fields, data in query(f"SELECT {columns} FROM agent_sessions_event ORDER BY seq"):
        found.setdefault(session, []).append(Event(*fields, json.loads(data)))
    return found


def approvals(query):
    rows = query("SELECT CAST(operation AS TEXT), state FROM approvals_approval")
    return [(int(OPERATION.search(operation)[1]), state) for operation, state in rows]


def unknown_outcomes(query):
    rows = query("SELECT CAST(arguments AS TEXT) FROM agent_sessions_call WHERE failed AND is_sent")
    return {int(OPERATION.search(arguments)[1]) for (arguments,) in rows}


def room_posts(query):
    rows = query(
        "SELECT text FROM agent_sessions_message m"
        " JOIN agent_sessions_conversation c ON c.id = m.conversation_id"
        " JOIN agent_sessions_place p ON p.id = c.place_id"
        " WHERE m.kind = 'agent' AND p.platform = 'room'"
    )
    return [text for (text,) in rows]


def answered(texts):
    return [int(number) for text in texts for number in re.findall(r"answered(\d+)", text)]


def noted(journal, verb):
    return [int(number) for number in re.findall(rf"{verb} (\d+)\n", journal.read_text())]
