"""What the engine makes of a plan's files. Large plans take seconds, so readings are kept."""

import threading
from collections import OrderedDict
from contextlib import suppress
from functools import cached_property

from core.errors import Conflict
from plans.engine.analysis import Analysis, analyze
from plans.engine.bundle import bundle_files
from plans.engine.errors import ParseError, PlanError
from plans.engine.graph import Graph, build_graph
from plans.engine.groups import Group
from plans.engine.models import Document, Problem
from plans.engine.parser import parse_plan
from plans.engine.priorities import Priority
from plans.engine.settings import Defaults, read_defaults, read_expectations
from plans.engine.slicer import slice_plan
from plans.engine.targets import sizes_from
from plans.models import Edition

# The newest reading is kept whatever its size.
KEPT_CHARS, KEPT_READINGS = 2_000_000, 32
# The parser stops at a fault, so finding each further one means reading all the files again.
MAX_FAULTS, MAX_FILES_READ = 20, 20_000


class Reading:
    def __init__(self, files: dict[str, str], sizes: dict[str, int]) -> None:
        self.files, self.size_of = files, sizes_from(sizes)
        self.chars = sum(map(len, files.values()))
        self._lock = threading.Lock()
        self._graph: Graph | ParseError | None = None
        self._groups: dict[str, list[Group]] = {}

    @property
    def graph(self) -> Graph:
        """Raises the engine's `ParseError`, or `NoSuchPlan`."""
        with self._lock:
            if self._graph is None:
                try:
                    self._graph = build_graph(parse_plan(self.files))
                except ParseError as error:
                    self._graph = error
        if isinstance(self._graph, ParseError):
            raise ParseError(*problem_of(self._graph))
        return self._graph

    def groups(self, budget: str) -> list[Group]:
        """Also raises `CycleError` or `OverBudget`."""
        if budget not in self._groups:
            self._groups[budget] = slice_plan(self.graph, budget, self.size_of)
        return self._groups[budget]

    @cached_property
    def analysis(self) -> Analysis:
        return analyze(self.graph, self.files, self.size_of)

    @cached_property
    def bundle(self) -> dict[str, str]:
        """The analysis documents, by name."""
        return {path.split("/")[-1]: text for path, text in bundle_files(self.analysis).items()}

    @cached_property
    def defaults(self) -> Defaults:
        return read_defaults(self.files)

    @cached_property
    def documents(self) -> dict[str, Document]:
        return {document.id: document for document in self.graph.plan.documents()}

    @cached_property
    def priorities(self) -> dict[str, Priority]:
        return {priority.id: priority for priority in self.graph.priorities}

    @cached_property
    def faults(self) -> list[Problem]:
        """What keeps it from being read: the first fault in each broken file."""
        files, found = dict(self.files), dict[str, Problem]()
        with suppress(PlanError):
            for again in range(min(MAX_FAULTS, MAX_FILES_READ // (len(files) + 1)) + 1):
                try:
                    parse_plan(files) if again else self.graph
                    break
                except ParseError as error:
                    name = error.where.file
                    # Its children would belong to nothing, so it goes only if its name is at fault.
                    if name in found:
                        files.pop(name, None)
                    else:
                        found[name], files[name] = problem_of(error), "# Mended"
        for read_settings in (read_defaults, read_expectations):
            try:
                read_settings(self.files)
            except ParseError as error:
                found[error.where.file] = problem_of(error)
        return list(found.values())


def problem_of(error: ParseError) -> Problem:
    return Problem(error.where, str(error).removeprefix(f"{error.where}: "))


_kept: OrderedDict[str, Reading] = OrderedDict()
_keeping = threading.Lock()


def keep(edition: Edition, reading: Reading) -> Reading:
    with _keeping:
        reading = _kept.setdefault(edition.digest, reading)
        _kept.move_to_end(edition.digest)
        while len(_kept) > 1 and (
            len(_kept) > KEPT_READINGS or sum(each.chars for each in _kept.values()) > KEPT_CHARS
        ):
            _kept.popitem(last=False)
    return reading


def read_whole(edition: Edition) -> Reading:
    if edition.state == "broken":
        raise Conflict(f"The plan cannot be read. {read(edition).faults[0]}")
    return read(edition)


def read(edition: Edition) -> Reading:
    """Use its graph and its groups in no transaction."""
    return keep(edition, _kept.get(edition.digest) or Reading(edition.files, edition.sizes))
