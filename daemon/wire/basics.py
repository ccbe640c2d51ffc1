"""Versions, addresses, abilities and limits."""

from typing import Literal

# The newest and the oldest protocol that this code speaks, as a daemon and as a server.
PROTOCOL = 1
OLDEST_PROTOCOL = 1
SOCKET_PATH = "/daemon/socket"
FILES_PATH = "/daemon/files/"
HEARTBEAT_SECONDS = 5
# The server's MCP endpoint, and the name under which every runtime is given it.
GATEWAY_PATH = "/mcp"
GATEWAY_NAME = "agentconsole"

# In a hello's abilities: the daemon honours a session's `revision` and `is_untrusted`.
REVISIONS = "revisions"
# It honours `is_read_only`.
READ_ONLY = "read_only"
# It knows the errand `commit_file`.
COMMIT_FILE = "commit_file"
# It knows `examination`, and runs a turn's `kept_script`.
CHECKS = "checks"
# It knows the errand `try_group`, and `cancel_errand`.
PLANS = "plans"
# It honours a session's `stay`, and reports `unpushed`.
POOLS = "pools"

MAX_FRAME_BYTES = 8 * 1024 * 1024
MAX_FILE_BYTES = 25 * 1024 * 1024

# What either side shows in a secret's place. Masking anything shorter than the minimum would
# shred ordinary text, and give the secret away by doing so.
MASK = "••••••"
MIN_SECRET_CHARS = 4

# Close codes after which dialling again cannot help.
CLOSE_BAD_TOKEN = 4401
CLOSE_DUPLICATE = 4409
CLOSE_BAD_PROTOCOL = 4426

Layer = Literal["platform", "server", "machine", "runtime", "model", "tool"]
Outcome = Literal["done", "cancelled", "failed", "interrupted"]
