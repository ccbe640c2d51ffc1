"""A gateway built on the official MCP package, at one address with the fake server."""

import asyncio
import base64
import contextlib
import socket
import threading

import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from daemon import wire
from tests.fakes.acp_agent import PNG

GATEWAY_TOKEN = "gateway-token-0123456789"


class Gateway:
    """Use it as a context manager, and enrol the daemon with its `url`."""

    def __init__(self, server):
        self.calls = []  # The texts given to `call_agent`.
        self.tokens = []  # Those of every request.
        self._server, self.is_gone = server, False
        self._front, self._back = (socket.create_server(("127.0.0.1", 0)) for _ in range(2))
        self.url = f"http://127.0.0.1:{self._front.getsockname()[1]}"
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)
        self._tools = self._build().streamable_http_app(json_response=True, stateless_http=True)
        options = {"interface": "asgi3", "log_level": "error", "timeout_graceful_shutdown": 0}
        self._http = uvicorn.Server(uvicorn.Config(self._app, **options))

    def _build(self):
        tools = MCPServer(wire.GATEWAY_NAME, log_level="ERROR")
        pair = asyncio.Barrier(2)

        @tools.tool(structured_output=False)
        async def call_agent(agent: str, text: str) -> str:
            """Asks another agent."""
            if agent == "nobody":
                raise ToolError("There is no such agent.")
            self.calls.append(text)
            if agent == "twin":  # Answers only once two calls are waiting.
                await pair.wait()
            return f"{agent} heard {text[::-1]}"

        @tools.tool(structured_output=False)
        async def computer_type(text: str) -> list:
            """Types, and shows the screen."""
            return [f"Typed {len(text)}.", Image(data=base64.b64decode(PNG), format="png")]

        return tools

    async def _app(self, scope, receive, send):
        if scope["type"] == "http":
            self.tokens.append(dict(scope["headers"]).get(b"authorization", b"").decode())
            if scope["method"] != "POST":
                await send({"type": "http.response.start", "status": 405})
                await send({"type": "http.response.body"})
                return
        await self._tools(scope, receive, send)

    async def _serve(self):
        await asyncio.start_server(self._route, sock=self._front)
        await self._http.serve([self._back])

    async def _route(self, reader, writer):
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            line = await reader.readline()
            if self.is_gone:
                return
            port = self._server.port if b" /daemon/" in line else self._back.getsockname()[1]
            answers, requests = await asyncio.open_connection("127.0.0.1", port)
            requests.write(line)
            await asyncio.gather(_copy(reader, requests), _copy(answers, writer))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._http.should_exit = True
        self._thread.join()
        self._front.close()


async def _copy(reader, writer):
    with contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
