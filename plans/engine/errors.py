"""What can go wrong with a plan, each with the exit code that the command line gives for it."""

from enum import IntEnum

from plans.engine.models import Where


class Exit(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    MISUSE = 2
    NO_SUCH_PLAN = 3
    PARSE_ERROR = 4
    CYCLE = 5
    OVER_BUDGET = 6
    PAUSED = 7
    GATE_FAILED = 8


class PlanError(Exception):
    """The message is for the person: it names the cause and, where it can, the way out."""

    exit_code = Exit.FAILURE


class Misuse(PlanError):
    exit_code = Exit.MISUSE


class NoSuchPlan(PlanError):
    exit_code = Exit.NO_SUCH_PLAN


class ParseError(PlanError):
    exit_code = Exit.PARSE_ERROR

    def __init__(self, where: Where, message: str) -> None:
        super().__init__(f"{where}: {message}")
        self.where = where


class CycleError(PlanError):
    exit_code = Exit.CYCLE


class OverBudget(PlanError):
    exit_code = Exit.OVER_BUDGET
