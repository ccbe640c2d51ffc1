"""Outside programs that some tests need. Without one a test skips; under .ci/run it fails."""

import os
import shutil
from pathlib import Path

import pytest

from daemon.sandbox import bubblewrap

ROOT = Path(__file__).parent.parent
# `make tools` puts Node in node/bin and the pinned runtimes in runtimes/node_modules.
TOOLS = Path(os.environ.get("AGENTCONSOLE_TEST_TOOLS", ROOT / ".tools"))


def missing(what):
    if os.environ.get("AGENTCONSOLE_TEST_REQUIRE_PROGRAMS"):
        pytest.fail(f"{what}, and this run requires it")
    pytest.skip(what)


def program(*names):
    for name in names:
        if path := shutil.which(name):
            return path
    return missing(f"{names[0]} is not on PATH")


def sandbox():
    """For a test of what the sandbox hides. The others pass with or without one."""
    try:
        return bubblewrap.find()
    except bubblewrap.Unavailable as error:
        return missing(f"There is no sandbox ({error})")


def emulate():
    """Node, and the folder of vercel-labs' emulator of Slack and other services."""
    node, package = TOOLS / "node/bin/node", TOOLS / "emulate/node_modules/emulate"
    if not (node.exists() and package.exists()):
        missing("emulate is not installed (make tools)")
    return node, package


def mcp_server(name):
    """The command of a real MCP server. Its files are all under TOOLS."""
    node, modules = TOOLS / "node/bin/node", TOOLS / "mcp/node_modules"
    command = {
        "everything": [node, modules / "@modelcontextprotocol/server-everything/dist/index.js"],
        "kubernetes": [node, modules / ".bin/kubernetes-mcp-server"],
        "grafana": [TOOLS / "mcp/python/mcp_grafana/bin/mcp-grafana"],
    }[name]
    if not all(path.exists() for path in command):
        missing(f"The MCP server {name} is not installed (make tools)")
    return [str(path.resolve()) for path in command]


def axe():
    if not (path := TOOLS / "axe/node_modules/axe-core/axe.min.js").exists():
        missing("axe-core is not installed (make tools)")
    return path


def novnc():
    if not (ROOT / "static/novnc/core/rfb.js").exists():
        missing("noVNC is not installed (make install, with npm on PATH)")


def description(path):
    """A platform's own description of its API. Without it, that platform's fake checks less."""
    if not path.exists():
        pytest.skip(f"{path.name} is not in ../shared/schemas, so requests go unchecked against it")
