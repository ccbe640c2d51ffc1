"""Does what a browser does with its socket, and remembers all that it was shown."""

import json
import re
from contextlib import suppress

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.proof.faults.record import WORD, View


def watch(view: View, url, headers, stopping):
    address = f"{url.replace('http', 'ws', 1)}/o/default/socket"
    while not stopping.wait(0.1):
        with (
            suppress(OSError, WebSocketException),
            connect(address, additional_headers=headers, proxy=None) as socket,
        ):
            view.connections += 1
            socket.send(json.dumps({"watch": view.session, "after": view.seq}))
            received = 0
            while not stopping.is_set():
                with suppress(TimeoutError):
                    text = socket.recv(0.2)
                    received += len(text)
                    socket.send(json.dumps({"received": received}))
                    show(view, json.loads(text))


def show(view, frame):
    for patch in frame.get("patches", ()):
        name = patch["id"]
        if name.startswith("text-"):
            before = view.drawn.get(name, [""])[-1]
            text = before + patch["append"] if "append" in patch else plain(patch["html"])
            view.drawn.setdefault(name, []).append(text)
        view.blocks.add(name)
    if "seq" in frame:
        view.seqs.append(frame["seq"])


def plain(html):
    return "".join(f"{word} " for word in WORD.findall(re.sub(r"<[^>]*>", " ", html)))
