"""The scripted agent of the fault run. It keeps its own journal of what it heard and ran.

A prompt names jobs, as in `job-7-shell`. For each it streams numbered words, carries out its
operation if it may, and streams again. Its final answer names them all.
"""

import re
import sys
import time
from pathlib import Path

JOB = re.compile(r"job-(\d+)-([a-z]+)")
WORDS = 8
PAUSE = 0.02


def words_of(job):
    return [f"w{job}x{number}" for number in range(1, WORDS + 1)]


def words_of_turn(jobs):
    return [word for job in jobs for word in words_of(job)] + ending(jobs)


def ending(jobs):
    """A turn with no job has brought the outcome of a call."""
    return [f"answered{job}" for job in jobs] or ["noted"]


def main(fake_agent, journal):
    sys.path.insert(0, str(fake_agent.parent))
    import acp_agent

    def note(line):
        with journal.open("a") as file:
            file.write(f"{line}\n")

    def stream(session, words):
        for word in words:
            session.say(f"{word} ")
            time.sleep(PAUSE)

    def operate(session, job, operation):
        name = f"operation-{job}"
        if operation == "shell":
            call = session.tool(title=name, kind="execute", rawInput={"command": name})
            if session.outcome(call, acp_agent.OPTIONS).startswith("allow"):
                note(f"ran {job}")
            session.finish(call, "completed")
        elif operation == "mcp":
            acp_agent.call_tool(session.servers["agentconsole"], "far_change", {"name": name})

    def answer(session, blocks):
        jobs = JOB.findall([block["text"] for block in blocks if block["type"] == "text"][-1])
        for job, _ in jobs:
            note(f"heard {job}")
        for job, operation in jobs:
            stream(session, words_of(job)[: WORDS // 2])
            operate(session, job, operation)
            stream(session, words_of(job)[WORDS // 2 :])
        stream(session, ending([job for job, _ in jobs]))
        return {"stopReason": "end_turn"}

    acp_agent.Session.answer = answer
    acp_agent.main()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
