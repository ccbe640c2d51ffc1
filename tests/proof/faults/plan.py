"""What a seed decides: every message, every decision and every fault."""

import random
from dataclasses import dataclass

ROUTES = ("room", "slack", "webhook")
AGENTS = ("first", "second")
# In turn, so that even a short run has each of them on each route.
OPERATIONS = ("shell", "plain", "mcp", "plain", "plain")
JOBS_A_THREAD = 8
WARM_UP = 12  # Messages before the first fault. They open the sessions that viewers watch.


@dataclass(frozen=True)
class Job:
    number: int
    route: str
    thread: int
    operation: str
    is_allowed: bool
    is_decided_in_slack: bool
    is_sent_twice: bool  # As by a sender that lost the acknowledgement.

    @property
    def text(self):
        return f"job-{self.number}-{self.operation}"

    @property
    def agent(self):
        return AGENTS[self.thread % len(AGENTS)]


@dataclass(frozen=True)
class Fault:
    before_job: int
    kind: str
    choice: int  # Which one, where there are several of the kind.
    delay: float  # Moves it to any point of a turn.


def jobs(seed, count):
    chance = random.Random(f"jobs {seed}")
    return [
        Job(
            number,
            ROUTES[number % len(ROUTES)],
            thread=thread_of(number, chance),
            operation=OPERATIONS[number % len(OPERATIONS)],
            is_allowed=chance.random() < 0.7,
            is_decided_in_slack=chance.random() < 0.4,
            is_sent_twice=chance.random() < 0.15,
        )
        for number in range(count)
    ]


def thread_of(number, chance):
    """Threads 0 and 1 last, for the viewers. The others come and go."""
    if number < WARM_UP or chance.random() < 0.3:
        return number % 2
    return 2 + number // (JOBS_A_THREAD * len(ROUTES)) + chance.randrange(3)


def faults(seed, kinds, count, job_count):
    """Every kind comes once before any comes again."""
    chance, order = random.Random(f"faults {seed}"), []
    while len(order) < max(count, len(kinds)):
        order += chance.sample(kinds, len(kinds))
    order = order[: max(count, len(kinds))]
    moments = sorted(chance.sample(range(WARM_UP, job_count), len(order)))
    return [
        Fault(moment, kind, chance.randrange(1000), chance.random() * 0.3)
        for moment, kind in zip(moments, order, strict=True)
    ]
