"""AGENTCONSOLE_TEST_SIZE=scaled runs the suite on PostgreSQL and Redis."""

import os

SIZE = os.environ.get("AGENTCONSOLE_TEST_SIZE") or "single"
if SIZE not in ("single", "scaled"):
    raise ValueError(f"AGENTCONSOLE_TEST_SIZE must be single or scaled, not {SIZE}")
SCALED = SIZE == "scaled"
