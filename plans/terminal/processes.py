"""Runs one of a plan's commands within a time limit, and leaves none of its processes behind."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from daemon import keeper

TAIL_BYTES = 16 * 1024
# The console's token is for us, and not for whatever a plan runs.
WITHHELD = ("AGENTCONSOLE_TOKEN",)


def run(command: str, folder: Path, seconds: float) -> tuple[int | None, str]:
    """Its exit status, or None if time ran out, and the end of what it printed."""
    env = {name: value for name, value in os.environ.items() if name not in WITHHELD}
    # The keeper ends everything once our end of this pipe closes, even if we are killed.
    theirs, lifeline = os.pipe()
    kept = [sys.executable, "-IS", keeper.__file__, str(theirs), "plain", "/bin/sh", "-c", command]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            kept,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[theirs],
            start_new_session=True,
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            os.close(theirs)
            os.close(lifeline)
            process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - TAIL_BYTES))
        return status, output.read().decode(errors="replace")
