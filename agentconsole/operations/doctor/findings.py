from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from agentconsole.operations.failures import cause_of

Level = Literal["ok", "warning", "error"]


@dataclass
class Finding:
    level: Level
    message: str
    advice: str = ""
    check: str = ""


Findings = Iterator[Finding]


def ok(message: str) -> Finding:
    return Finding("ok", message)


def warning(message: str, advice: str) -> Finding:
    return Finding("warning", message, advice)


def error(message: str, advice: str) -> Finding:
    return Finding("error", message, advice)


def gather(name: str, check: Callable[[], Findings], advice: str = "") -> list[Finding]:
    """Whatever stops a check is a finding too."""
    found: list[Finding] = []
    try:
        found.extend(check())
    except Exception as failure:
        found.append(error(f"{cause_of(failure)}.", advice or "Mend that, and run this again."))
    for finding in found:
        finding.check = finding.check or name
    return found


def has_error(findings: list[Finding]) -> bool:
    return any(finding.level == "error" for finding in findings)
