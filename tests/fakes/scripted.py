"""An ACP agent that follows a script whatever it is told, so that a template's prompts stay real.

Each turn takes the first `*.todo` in $SCRIPTS/AGENT/: a JSON list of the commands of `acp_agent`.
Only `!say` goes into its answer. The prompt, and what each command gave, go into `*.done`.
"""

import json
import os
import re
from pathlib import Path

import acp_agent

briefings = []


def new_session(params):
    """Under the name `claude`, it is briefed as Claude Code is: outside any prompt."""
    if given := params.get("_meta", {}).get("systemPrompt"):
        briefings.append(given["append"])
    return acp_agent.new_session(params)


def follow(session, blocks):
    prompt = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    prompt = "\n".join([*briefings, prompt])
    briefings.clear()
    if prompt.startswith("Permission was denied for"):  # The same turn, with the reasons.
        return {"stopReason": "end_turn"}
    with session.file.open("a") as file:
        file.write(json.dumps(prompt) + "\n")
    agent = re.search(r"You are (\S+), an agent", "\n".join(session.prompts()))[1]
    script = min(Path(os.environ["SCRIPTS"], agent).glob("*.todo"))
    script = script.rename(script.with_suffix(".doing"))
    results = []
    for command in json.loads(script.read_text()):
        name, _, argument = command.removeprefix("!").partition(" ")
        said = []
        if name != "say":
            session.say = said.append
        try:
            getattr(session, f"do_{name}")(argument)
        except acp_agent.EndTurn as end:
            return {"stopReason": end.args[0]}
        finally:
            vars(session).pop("say", None)
        results.append("".join(said))
    script.write_text(json.dumps({"prompt": prompt, "results": results}))
    script.rename(script.with_suffix(".done"))
    return {"stopReason": "end_turn"}


if __name__ == "__main__":
    acp_agent.Session.answer = follow
    acp_agent.METHODS["session/new"] = new_session
    acp_agent.main()
