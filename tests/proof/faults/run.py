"""One run: messages flow while faults strike, all comes to rest, and the record is taken."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.fakes.chat import start_fake
from tests.fakes.mcp_server import McpServer
from tests.proof.faults import plan, record, viewers
from tests.proof.faults.installation import SIZES
from tests.proof.faults.people import People

# Senders wait while more turns than this are open, so that faults fall among work, not before it.
BACKLOG = 8
# What has not moved for this long is stuck.
STUCK_SECONDS = 150
VIEWERS = 6


class Stuck(Exception):
    pass


def run(folder, size, seed, messages, faults, say=print):
    say(f"Seed {seed}, {size} size, {messages:,} messages")
    with ExitStack() as exits:
        slack, far = start_fake("slack"), McpServer()
        exits.callback(slack.close)
        exits.callback(far.close)
        product = SIZES[size](folder, slack, exits)
        product.add_agents(far)
        jobs = plan.jobs(seed, messages)
        return Run(product, far, jobs, say).through(
            plan.faults(seed, sorted(product.faults), faults, messages)
        )


class Run:
    def __init__(self, product, far, jobs, say):
        self.product, self.far, self.jobs, self.say = product, far, jobs, say
        self.stopping, self.pool, self.tasks = threading.Event(), ThreadPoolExecutor(32), []
        self.people = People(product.api, product.url, product.slack, jobs, self.stopping)
        self.people.settle_in()
        self.cookie = product.server.sign_in()
        self.views, self.struck = [], Counter()
        # One sender for each route, since a thread's first message must be there before its next.
        self.senders = {route: ThreadPoolExecutor(1) for route in plan.ROUTES}

    def through(self, faults):
        self.tasks += map(
            self.pool.submit, [self.people.keep_slack_going, self.people.keep_deciding]
        )
        try:
            self.send_all({fault.before_job: fault for fault in faults})
            self.wait_for(self.is_at_rest)
        except Stuck:
            self.say(f"Nothing has moved for {STUCK_SECONDS} s.")
        finally:
            self.stopping.set()
            for pool in (self.pool, *self.senders.values()):
                pool.shutdown()
        self.say(f"Faults: {', '.join(f'{kind} {n}' for kind, n in sorted(self.struck.items()))}")
        self.say(f"Requests sent again: {self.people.retries:,}")
        return self.take_record()

    def send_all(self, faults):
        striking = self.pool.submit(lambda: None)
        for job in self.jobs:
            self.wait_for(lambda job=job: self.has_room_for(job))
            self.tasks.append(self.senders[job.route].submit(self.people.send, job))
            if fault := faults.get(job.number):
                self.wait_for(self.has_viewers)
                # Messages go on while a process is down, but the next fault waits for this one.
                self.wait_for(striking.done)
                self.tasks.append(striking := self.pool.submit(self.strike, fault))
        self.wait_for(striking.done)

    def has_room_for(self, job):
        [(stored, waiting)] = self.product.query(
            "SELECT (SELECT COUNT(*) FROM agent_sessions_event WHERE kind = 'message'),"
            " (SELECT COUNT(*) FROM agent_sessions_turn WHERE state != 'ended')"
        )
        return job.number - stored + waiting < 2 * BACKLOG and waiting < BACKLOG

    def strike(self, fault):
        time.sleep(fault.delay)
        self.say(f"  at message {fault.before_job}: {fault.kind}")
        self.product.faults[fault.kind](fault.choice)
        self.struck[fault.kind] += 1

    def has_viewers(self):
        """Adds them to the first sessions, which are those of the threads that last."""
        first = self.product.query(
            f"SELECT id FROM agent_sessions_session ORDER BY created_at LIMIT {VIEWERS}"
        )
        url = self.product.url
        for session in {session for (session,) in first} - {view.session for view in self.views}:
            self.views.append(view := record.View(session))
            headers = {"Cookie": self.cookie, "Origin": url}
            self.tasks.append(self.pool.submit(viewers.watch, view, url, headers, self.stopping))
        return len(self.views) == VIEWERS and all(view.seqs for view in self.views)

    def is_at_rest(self):
        query = self.product.query
        if len(self.people.acknowledged) < len(self.jobs) or record.unfinished(query):
            return False
        with_turns = {job for turn in record.turns(query) for job in turn.jobs}
        last = dict(query("SELECT id, last_seq FROM agent_sessions_session"))
        has_caught_up = all(view.seq >= last[view.session] for view in self.views)
        return len(with_turns) == len(self.jobs) and has_caught_up and not record.unfinished(query)

    def wait_for(self, condition):
        progress, since = None, 0
        while not condition():
            for task in [task for task in self.tasks if task.done()]:
                self.tasks.remove(task)
                task.result()
            if (now := self.product.query("SELECT MAX(id) FROM agent_sessions_event")) != progress:
                progress, since = now, time.monotonic()
            if time.monotonic() - since > STUCK_SECONDS:
                raise Stuck
            time.sleep(0.2)

    def take_record(self):
        product, query = self.product, self.product.query
        in_slack = [message.text for message in product.slack.messages(self.people.channel)]
        far_calls = [record.OPERATION.search(given["name"])[1] for _, _, given in self.far.calls]
        return record.Record(
            jobs=self.jobs,
            acknowledged=self.people.acknowledged,
            turns=record.turns(query),
            transcripts=record.transcripts(query),
            approvals=record.approvals(query),
            unfinished=record.unfinished(query),
            views=self.views,
            heard=record.noted(product.journal, "heard"),
            ran=record.noted(product.journal, "ran") + list(map(int, far_calls)),
            posted=record.answered(record.room_posts(query) + in_slack),
            unknown_outcomes=record.unknown_outcomes(query),
            cut_off=product.cut_off,
            tracebacks=product.tracebacks(),
        )


def summary(taken):
    def counted(things):
        return ", ".join(f"{count:,} {thing}" for thing, count in sorted(Counter(things).items()))

    routes = (job.route for job in taken.jobs if job.number in taken.acknowledged)
    events = sum(map(len, taken.transcripts.values()))
    return (
        f"Messages acknowledged: {counted(routes)}\n"
        f"Turns: {counted(turn.outcome or turn.state for turn in taken.turns)}\n"
        f"Transcripts: {len(taken.transcripts):,}, with {events:,} events\n"
        f"Viewers: {len(taken.views)}, on {sum(v.connections for v in taken.views):,} sockets\n"
        f"Approvals: {counted(state for _, state in taken.approvals)}\n"
        f"Operations: {len(taken.ran):,} ran, {len(taken.unknown_outcomes)} with an unknown outcome"
    )
