import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.proof.faults import checks, run
from tests.proof.faults.installation import SIZES


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.proof.faults")
    parser.add_argument("--size", choices=SIZES, help="by default both, one after the other")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--messages", type=int, default=1000)
    parser.add_argument("--faults", type=int, help="by default one for every 20 messages")
    given = parser.parse_args()
    faults = given.messages // 20 if given.faults is None else given.faults
    if given.messages < 30 or faults > given.messages // 2:
        parser.error("It takes at least 30 messages, and two for each fault.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it stops what it started.
    sizes = [given.size] if given.size else SIZES
    sys.exit(not all([holds(size, given.seed, given.messages, faults) for size in sizes]))  # noqa: C419


def holds(size, seed, messages, faults):
    folder, start = Path(tempfile.mkdtemp(prefix="agentconsole-faults-")), time.monotonic()
    record = run.run(folder, size, seed, messages, faults, partial(print, flush=True))
    print(run.summary(record))
    if problems := checks.problems(record):
        print(*problems, f"FAILED with seed {seed}. The data and logs are in {folder}.", sep="\n")
    else:
        print(f"All {len(checks.CHECKS)} checks hold, after {time.monotonic() - start:.0f} s.\n")
        shutil.rmtree(folder)
    return not problems


main()
