"""What a server or a worker says on standard output when it starts and stops."""

import logging

from agentconsole.monitoring.configuration import log_options
from daemon.wire import logs

NO_LINK = "There is no owner yet. Make one with: agentconsole add-user EMAIL --role owner"


def is_collected() -> bool:
    """JSON is for a collector, whose readers must not be handed a sign-in link."""
    return log_options()[0] == "json"


def say(*lines: str) -> None:
    if is_collected():
        about = {"name": "agentconsole", "levelname": "INFO"}
        records = [logging.makeLogRecord(about | {"msg": line.strip()}) for line in lines if line]
        lines = tuple(map(logs.Formatter("json").format, records))
    print(*lines, sep="\n", flush=True)
