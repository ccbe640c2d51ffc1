"""An ACP v1 agent for tests and benchmarks: standard library only, so that it starts quickly.

It echoes the prompt's last text block, unless that block holds commands. A command is `!name` at
the start of a line or after a space, and its argument is the rest of that line. They run in order.

    !say TEXT           answer TEXT (JSON escapes such as \\n and \\ud800 work)
    !think TEXT         a thought
    !stream N [PAUSE]   the pieces "1 ", "2 ", ... "N ", PAUSE seconds apart
    !wait PATH          go on once PATH exists; a cancel ends the turn
    !run COMMAND        ask permission, run it, say "ran: OUTPUT" or "denied"
    !edit PATH TEXT     ask permission, write TEXT to PATH, say "edited PATH" or "denied"
    !ask JSON           ask permission with these `toolCall` and `options`; say the outcome
    !withdraw PATH      ask permission, and take the request back once PATH exists
    !quit-if-denied R   after a denial, end the turn at once with the stop reason R
    !sh COMMAND         run it without asking, and say its output
    !tool NAME JSON     call the gateway's tool; say "NAME: TEXT" or "NAME refused: TEXT"
    !later COMMANDS     run these when a later prompt holds none
    !skill NAME         read $AGENTCONSOLE_SKILLS/NAME/SKILL.md; say it, or "no skill NAME"
    !demo               a thought, a plan, tools with a diff, Markdown and usage
    !env NAME           say the variable's value, split over two pieces
    !output NAME TEXT   write a file into the output folder
    !image              answer with a PNG
    !prompt             say the prompt's blocks as JSON
    !state              say the session's id, mode, model, prompts, system prompt and pid as JSON
    !cost TOTAL         report a running total of cost
    !update JSON        send this session update as it is
    !big N              a tool call whose result has N characters
    !garbage            write lines that are not JSON-RPC
    !spawn              leave a detached grandchild behind, and say its pid
    !stop REASON        end the turn with this stop reason
    !error CODE TEXT    fail the prompt with a JSON-RPC error
    !quota MODEL TEXT   the same, with TEXT also as an answer, but only on that model
    !crash              write to standard error and exit with status 3
    !hang               never answer, and ignore cancels

Sessions are kept in $HOME/.fake-agent, and replayed by session/load. Flags: `--no-load` (sessions
cannot be loaded), `--no-images`, `--no-http` (takes only stdio MCP servers),
`--system-prompt` (accepts one), `--signed-out`.
"""

import itertools
import json
import os
import queue
import re
import sys
import threading
import time
from pathlib import Path

MODES = ["auto", "ask", "plan"]
MODELS = ["small", "large"]
# Misleading ids in an unhelpful order: a client must choose by kind.
OPTIONS = [
    {"optionId": "allow", "name": "Always", "kind": "allow_always"},
    {"optionId": "reject", "name": "Never", "kind": "reject_always"},
    {"optionId": "b", "name": "No", "kind": "reject_once"},
    {"optionId": "a", "name": "Yes", "kind": "allow_once"},
]
PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5E"
    "rkJggg=="
)
MARKDOWN = """## Fixed the greeting

`greet()` now takes a **name**:

```python
def greet(name):
    return f"Hello, {name}!"
```

| Check | Result |
|---|---|
| Tests | 12 passed |
"""

writing = threading.Lock()
numbers = itertools.count(1)
answers = {}
sessions = {}


class EndTurn(Exception):
    pass


class Refusal(Exception):
    pass


def write(line):
    with writing:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}))


def shell(command):
    import subprocess

    done = subprocess.run(
        command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return done.stdout + done.stderr


def identity(pid):
    """With its time of start, since the id alone means nothing outside a sandbox."""
    stat = Path(f"/proc/{pid}/stat")
    return f"{pid} {stat.read_text().rpartition(')')[2].split()[19]}" if stat.exists() else str(pid)


def over_http(server, messages):
    import urllib.request

    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    headers |= {header["name"]: header["value"] for header in server["headers"]}
    for message in messages:
        request = urllib.request.Request(server["url"], json.dumps(message).encode(), headers)
        with urllib.request.urlopen(request) as response:
            answer = response.read()
    return answer


def over_stdio(server, messages):
    from subprocess import PIPE, Popen

    env = {variable["name"]: variable["value"] for variable in server["env"]}
    with Popen([server["command"], *server["args"]], env=env, stdin=PIPE, stdout=PIPE) as child:
        for message in messages:
            child.stdin.write(json.dumps(message).encode() + b"\n")
            child.stdin.flush()
            answer = child.stdout.readline() if "id" in message else None
    return answer


def call_tool(server, name, arguments):
    """The result's text, and whether it is an error."""
    client = {"name": "fake-agent", "version": "1.2.3"}
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    messages = [
        {"id": 1, "method": "initialize", "params": greeting},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": name, "arguments": arguments}},
    ]
    exchange = over_http if server.get("type") == "http" else over_stdio
    try:
        answer = json.loads(exchange(server, [{"jsonrpc": "2.0", **m} for m in messages]))
    except OSError as error:
        return str(error), True
    if "error" in answer:
        return answer["error"]["message"], True
    text = "\n".join(part["text"] for part in answer["result"]["content"] if "text" in part)
    return text, answer["result"].get("isError", False)


def text_content(text):
    return [{"type": "content", "content": {"type": "text", "text": text}}]


class Session:
    def __init__(self, session_id, params):
        self.id = session_id
        self.mode, self.model = MODES[0], MODELS[0]
        self.system_prompt = params.get("systemPrompt")
        self.servers = {server["name"]: server for server in params["mcpServers"]}
        self.file = Path.home() / ".fake-agent" / session_id
        self.cancelled, self.later = threading.Event(), ""
        self.blocks, self.usage, self.after_denial = [], None, None
        sessions[session_id] = self

    def prompts(self):
        return [json.loads(line) for line in self.file.read_text().splitlines()]

    def settings(self):
        modes = [{"id": mode, "name": mode.title()} for mode in MODES]
        models = [{"value": model, "name": model.title()} for model in MODELS]
        option = {"id": "model", "name": "Model", "category": "model", "type": "select"}
        return {
            "modes": {"currentModeId": self.mode, "availableModes": modes},
            "configOptions": [{**option, "currentValue": self.model, "options": models}],
        }

    def update(self, kind, /, **fields):
        update = {"sessionUpdate": kind, **fields}
        send(method="session/update", params={"sessionId": self.id, "update": update})

    def say(self, text, kind="agent_message_chunk"):
        self.update(kind, content={"type": "text", "text": text})

    def tool(self, **fields):
        call = {"toolCallId": f"call-{next(numbers)}", **fields}
        self.update("tool_call", **call)
        return call

    def finish(self, call, status, **fields):
        self.update("tool_call_update", toolCallId=call["toolCallId"], status=status, **fields)

    def request_permission(self, call, options):
        number = next(numbers)
        answers[number] = queue.SimpleQueue()
        params = {"sessionId": self.id, "toolCall": call, "options": options}
        send(id=number, method="session/request_permission", params=params)
        return number

    def outcome(self, call, options):
        answer = answers[self.request_permission(call, options)].get()
        chosen = answer.get("result", {}).get("outcome", {}).get("optionId")
        return next((o["kind"] for o in options if o["optionId"] == chosen), "cancelled")

    def allowed(self, call):
        outcome = self.outcome(call, OPTIONS)
        if outcome == "cancelled":
            raise EndTurn("cancelled")
        if outcome.startswith("allow"):
            return True
        self.finish(call, "failed")
        if self.after_denial:
            raise EndTurn(self.after_denial)
        self.say("denied")
        return False

    def commands(self, text):
        return [
            (getattr(self, method), argument)
            for name, argument in re.findall(r"(?:^|\s)!([a-z-]+) ?(.*)", text)
            if hasattr(self, method := "do_" + name.replace("-", "_"))
        ]

    def answer(self, blocks):
        self.blocks, self.usage, self.after_denial = blocks, None, None
        text = [block["text"] for block in blocks if block["type"] == "text"][-1]
        commands = self.commands(text) or self.commands(self.later)
        if not commands:
            self.say(text)
        with self.file.open("a") as file:
            file.write(json.dumps(text) + "\n")
        try:
            for command, argument in commands:
                command(argument.strip())
        except EndTurn as end:
            return {"stopReason": end.args[0]}
        return {"stopReason": "end_turn", **({"usage": self.usage} if self.usage else {})}

    def do_say(self, text):
        self.say(json.loads('"' + text.replace('"', '\\"') + '"'))

    def do_later(self, commands):
        self.later = commands

    def do_think(self, text):
        self.say(text, "agent_thought_chunk")

    def do_stream(self, argument):
        count, _, pause = argument.partition(" ")
        for number in range(1, int(count) + 1):
            self.say(f"{number} ")
            if self.cancelled.wait(float(pause or 0)):
                raise EndTurn("cancelled")

    def do_wait(self, path):
        while not Path(path).exists():
            if self.cancelled.wait(0.01):
                raise EndTurn("cancelled")

    def do_run(self, command):
        call = self.tool(title=command, kind="execute", rawInput={"command": command})
        if self.allowed(call):
            output = shell(command)
            self.finish(call, "completed", content=text_content(output))
            self.say(f"ran: {output}")

    def do_edit(self, argument):
        name, _, text = argument.partition(" ")
        path = Path(name).absolute()
        old = path.read_text() if path.exists() else None
        diff = {"type": "diff", "path": str(path), "oldText": old, "newText": text + "\n"}
        where = [{"path": str(path)}]
        call = self.tool(title=f"Edit {name}", kind="edit", content=[diff], locations=where)
        if self.allowed(call):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
            self.finish(call, "completed")
            self.say(f"edited {name}")

    def do_ask(self, argument):
        request = json.loads(argument)
        call = {"toolCallId": f"call-{next(numbers)}", **request.get("toolCall", {})}
        self.say(self.outcome(call, request.get("options", OPTIONS)))

    def do_withdraw(self, path):
        number = self.request_permission(self.tool(title="Second thoughts"), OPTIONS)
        self.do_wait(path)
        send(method="$/cancel_request", params={"requestId": number})
        answers[number].get()

    def do_quit_if_denied(self, reason):
        self.after_denial = reason

    def do_sh(self, command):
        self.say(shell(command) or "ok")

    def do_tool(self, argument):
        name, _, given = argument.partition(" ")
        arguments = json.loads(given or "{}")
        call = self.tool(title=f"mcp__agentconsole__{name}", rawInput=arguments)
        text, refused = call_tool(self.servers["agentconsole"], name, arguments)
        self.finish(call, "failed" if refused else "completed", content=text_content(text))
        self.say(f"{name} refused: {text}" if refused else f"{name}: {text}")

    def do_skill(self, name):
        path = Path(os.environ.get("AGENTCONSOLE_SKILLS", os.devnull), name, "SKILL.md")
        call = self.tool(title=f"Read {path}", kind="read", locations=[{"path": str(path)}])
        found = path.is_file()
        text = path.read_text() if found else f"no skill {name}"
        self.finish(call, "completed" if found else "failed", content=text_content(text))
        self.say(text)

    def do_demo(self, _):
        def plan(*statuses):
            steps = zip(["Read the code", "Fix it", "Run the tests"], statuses, strict=True)
            entries = [{"content": s, "status": at, "priority": "medium"} for s, at in steps]
            self.update("plan", entries=entries)

        self.do_think("The greeting ignores its caller, so it needs a name.")
        plan("completed", "in_progress", "pending")
        diff = {
            "type": "diff",
            "path": str(Path("greet.py").absolute()),
            "oldText": 'def greet():\n    return "Hello!"\n',
            "newText": 'def greet(name):\n    return f"Hello, {name}!"\n',
        }
        self.finish(self.tool(title="Edit greet.py", kind="edit"), "completed", content=[diff])
        tests = self.tool(title="pytest -q", kind="execute", rawInput={"command": "pytest -q"})
        self.finish(tests, "completed", content=text_content("12 passed in 0.31s\n"))
        plan("completed", "completed", "completed")
        for line in MARKDOWN.splitlines(keepends=True):
            self.say(line)
        self.do_cost("0.0125")
        self.usage = {"totalTokens": 1500, "inputTokens": 1200, "outputTokens": 300}

    def do_env(self, name):
        value = os.environ.get(name, "(unset)")
        self.say(value[: len(value) // 2])
        self.say(value[len(value) // 2 :])

    def do_output(self, argument):
        name, _, text = argument.partition(" ")
        Path(os.environ["AGENTCONSOLE_OUTPUT"], name).write_text(text)
        self.say(f"wrote {name}")

    def do_image(self, _):
        image = {"type": "image", "mimeType": "image/png", "data": PNG}
        self.update("agent_message_chunk", content=image)

    def do_prompt(self, _):
        self.say(json.dumps(self.blocks))

    def do_state(self, _):
        state = {
            "id": self.id,
            "mode": self.mode,
            "model": self.model,
            "pid": identity(os.getpid()),
        }
        self.say(json.dumps({**state, "prompts": self.prompts(), "system": self.system_prompt}))

    def do_cost(self, total):
        cost = {"amount": float(total), "currency": "USD"}
        self.update("usage_update", used=1500, size=200_000, cost=cost)

    def do_update(self, argument):
        update = json.loads(argument)
        self.update(update.pop("sessionUpdate"), **update)

    def do_big(self, size):
        output = ("0123456789" * (int(size) // 10 + 1))[: int(size)]
        self.finish(self.tool(title="Read a lot"), "completed", content=text_content(output))

    def do_garbage(self, _):
        for line in ["this is not JSON", "[1, 2]", "null", '{"id": []}', '{"method": 5}']:
            write(line)

    def do_spawn(self, _):
        code = "import os, time; os.fork() and os._exit(0); os.setsid(); print(os.getpid());"
        code += "import sys; sys.stdout.flush(); os.close(1); os.close(2); time.sleep(600)"
        self.say(identity(int(shell(f"exec {sys.executable} -S -c '{code}'"))) + "\n")

    def do_stop(self, reason):
        raise EndTurn(reason)

    def do_error(self, argument):
        code, _, message = argument.partition(" ")
        raise Refusal(int(code), message)

    def do_quota(self, argument):
        model, _, message = argument.partition(" ")
        if model == self.model:
            self.say(message)
            raise Refusal(-32603, f"Internal error: {message}")

    def do_crash(self, _):
        print("fake agent: out of cheese", file=sys.stderr, flush=True)
        os._exit(3)

    def do_hang(self, _):
        time.sleep(3600)


def initialize(_):
    capabilities = {
        "loadSession": "--no-load" not in sys.argv,
        "promptCapabilities": {"image": "--no-images" not in sys.argv},
        "mcpCapabilities": {"http": "--no-http" not in sys.argv},
        "sessionCapabilities": {"systemPrompt": {}} if "--system-prompt" in sys.argv else {},
    }
    about = {"name": "fake-agent", "version": "1.2.3"}
    return {"protocolVersion": 1, "agentCapabilities": capabilities, "agentInfo": about}


def new_session(params):
    if "--signed-out" in sys.argv:
        raise Refusal(-32000, "Authentication required")
    session = Session(os.urandom(8).hex(), params)
    session.file.parent.mkdir(exist_ok=True)
    session.file.touch()
    return {"sessionId": session.id, **session.settings()}


def load_session(params):
    session = Session(params["sessionId"], params)
    if not session.file.exists():
        with (Path.home() / "failed-loads").open("a") as file:
            file.write(session.id + "\n")
        raise Refusal(-32002, "Resource not found")
    for text in session.prompts():
        session.say(text, "user_message_chunk")
        session.say("replayed answer")
        session.tool(title="replayed tool")
    return session.settings()


def set_mode(params):
    if params["modeId"] not in MODES:
        raise Refusal(-32602, "Unknown mode")
    sessions[params["sessionId"]].mode = params["modeId"]
    return {}


def set_config_option(params):
    if params["value"] not in MODELS:
        raise Refusal(-32602, "Unknown model")
    session = sessions[params["sessionId"]]
    session.model = params["value"]
    return {"configOptions": session.settings()["configOptions"]}


def unknown_method(_):
    raise Refusal(-32601, "Method not found")


METHODS = {
    "initialize": initialize,
    "session/new": new_session,
    "session/load": load_session,
    "session/set_mode": set_mode,
    "session/set_config_option": set_config_option,
    "session/prompt": lambda params: sessions[params["sessionId"]].answer(params["prompt"]),
}


def serve(requests):
    while True:
        request = requests.get()
        try:
            result = METHODS.get(request["method"], unknown_method)(request["params"])
            send(id=request["id"], result=result)
        except Refusal as refusal:
            send(id=request["id"], error={"code": refusal.args[0], "message": refusal.args[1]})
        except Exception as error:
            send(id=request["id"], error={"code": -32603, "message": repr(error)})


def main():
    requests = queue.SimpleQueue()
    threading.Thread(target=serve, args=[requests], daemon=True).start()
    for line in sys.stdin:
        message = json.loads(line)
        method = message.get("method")
        if method is None and message.get("id") in answers:
            answers[message["id"]].put(message)
        elif method == "session/cancel":
            sessions[message["params"]["sessionId"]].cancelled.set()
        elif method and "id" in message:
            if method == "session/prompt":
                sessions[message["params"]["sessionId"]].cancelled.clear()
            requests.put(message)


if __name__ == "__main__":
    main()
