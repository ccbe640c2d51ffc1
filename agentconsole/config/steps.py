"""One pass over a file: each entry is compared with what is there, and saved if it differs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import unified_diff
from typing import Any

from pydantic import BaseModel

from agentconsole.config import catalogue, exporting, secrets, writing
from agentconsole.config.checking import File, identity_of
from agentconsole.config.outcome import Change
from agentconsole.config.reading import Path
from agentconsole.config.section import AnyPart, Applying, ListPart, Part, Section, Values
from agents.skills.diffs import MAX_LINES
from core.errors import Conflict, Invalid, Refusal
from orgs.models import AuditEntry


def diff_of(before: Values, after: Values) -> list[str]:
    lines: list[str] = []
    for key in before | after:
        if before.get(key) != after.get(key):
            old, new = (
                writing.dump({key: side[key]}).splitlines() if key in side else []
                for side in (before, after)
            )
            if min(len(old), len(new)) > MAX_LINES:
                lines += [f" {key}: changed, but too long to compare"]
                continue
            found = list(unified_diff(old, new, n=2, lineterm=""))[3:]
            lines += [] if not found or found[0][1:].startswith(key) else [f" {key}:", " …"]
            lines += [" …" if line.startswith("@@") else line for line in found]
    return lines


def differing(model: type[BaseModel], given: Values, present: Values) -> Values:
    wanted, there = catalogue.in_full(model, given), catalogue.in_full(model, present)
    return {key: given[key] for key in given if key not in there or there[key] != wanted[key]}


def is_set(section: Section[Any], values: Values) -> bool:
    """Every place has a hold, for one, but most have left it as it was."""
    brief = exporting.brief_entry(section, values)
    return section.is_needed is None or section.is_needed(brief, set())


class Pass:
    def __init__(
        self, applying: Applying, file: File, environment: Mapping[str, str] | None
    ) -> None:
        self.applying, self.file, self.environment = applying, file, environment
        self.member = applying.member
        self.rows: dict[Path, Any] = {(): self.member.org}
        self.names: dict[Path, str] = {(): "the organisation"}
        self.changes: dict[Path, Change] = {}

    def run(self, document: Values) -> list[Change]:
        for each in catalogue.everything():
            if isinstance(each, Section):
                self.section(each, document.get(each.key, []))
            elif each.of:
                for number, entry in enumerate(document.get(each.of, [])):
                    self.part(each, (each.of, number), entry)
            elif each.key in document:
                self.part(each, (), document)
        return list(self.changes.values())

    @contextmanager
    def at(self, path: Path) -> Iterator[None]:
        """Gives a refusal the line of the key that it is about, or else of the entry."""
        try:
            yield
        except Refusal as refusal:
            field = [int(s) if s.isdecimal() else s for s in (refusal.field or "").split(".")]
            cause = f"{self.names[path[:2] if path[:2] in self.names else ()]}: {refusal}"
            raise type(refusal)(self.file.say((*path, *field), cause)) from None

    def note(self, path: Path, before: Values, after: Values, *, is_new: bool = False) -> None:
        if is_new or before != after:
            new = Change(verb="add" if is_new else "change", what=self.names[path])
            self.changes.setdefault(path, new).diff += diff_of(before, after)

    def section(self, section: Section[Any], entries: list[Values]) -> None:
        present = defaultdict(list)
        for row in section.rows(self.member) if entries else ():
            present[identity_of(section.show(self.member, row), section.identity)].append(row)
        for number, entry in sorted(enumerate(entries), key=lambda pair: section.rank(pair[1])):
            path, twins = (section.key, number), present[identity_of(entry, section.identity)]
            words = (str(entry[key])[:100] for key in section.identity if entry.get(key))
            self.names[path] = " ".join([section.noun, *words])
            given = {key: entry[key] for key in entry if key in section.entry.model_fields}
            with self.at(path):
                self.entry(section, path, twins.pop(0) if twins else None, given)

    def entry(self, section: Section[Any], path: Path, row: Any, given: Values) -> None:
        applying, model, is_new = self.applying, catalogue.entry_model(section.key), row is None
        if not is_new:
            row.refresh_from_db()  # An earlier entry may have changed it.
        before = {} if is_new else exporting.shown(self.member, section, row)
        if applying.only_new and not is_new and is_set(section, before):
            raise Conflict("It is there already.")
        if is_new and (missing := [key for key in catalogue.required(section) if key not in given]):
            raise Invalid(f"It is new, and a new one needs: {', '.join(missing)}.")
        sources = given.pop("secrets", {})
        if applying.exact and not is_new:
            defaults = catalogue.defaults_of(section.entry) | section.defaults(before | given)
            reset = before.keys() - section.kept
            given = {key: defaults[key] for key in defaults if key in reset} | given
            given.pop("secrets", None)
        values = dict(given) if is_new else differing(model, given, before)
        found = secrets.values_of(sources, self.environment)
        applying.given, applying.awaited = given, [name for name in sources if name not in found]
        named = set(before.get("secrets", ()))
        awaited = set(secrets.awaited(self.member.org, section, row)) if named else set()
        wanted = set(sources) if applying.exact and "secrets" in before else awaited | set(sources)
        if is_saved := is_new or values or found or wanted - named or awaited - wanted:
            last_audited = None if is_new else self.last_audited()
            row = section.save(applying, row, values | ({"secrets": found} if found else {}))
        self.rows[path] = row
        if wanted or awaited:
            self.await_secrets(section, path, wanted, awaited)
        if not is_saved:
            return
        old = {} if is_new else exporting.brief_entry(section, before)
        new = exporting.brief_entry(section, exporting.shown(self.member, section, row))
        if old == new and last_audited != self.last_audited():
            old, new = (
                {},
                dict.fromkeys([*found, *(values.keys() - before.keys())], "(a new value)"),
            )
        self.note(path, old, new, is_new=is_new)

    def last_audited(self) -> int | None:
        """A new value for a secret, or for a key that is only written, shows nowhere else."""
        return AuditEntry.objects.order_by("pk").values_list("pk", flat=True).last()

    def await_secrets(
        self, section: Section[Any], path: Path, named: set[str], awaited: set[str]
    ) -> None:
        org, row = self.member.org, self.rows[path]
        stored = section.show(self.member, row).get("secrets")
        if stored is None:
            return
        if (missing := named - set(stored)) != awaited:
            secrets.note_awaited(org, section, row, missing)
        for name in sorted(missing):
            self.applying.notes.append(
                f"The secret {name} of {self.names[path]} is still to be set."
            )

    def part(self, part: AnyPart, path: Path, entry: Values) -> None:
        model = catalogue.entry_model(part.of) if part.of else catalogue.file_model()
        is_new = path in self.changes and self.changes[path].verb == "add"
        self.applying.is_new = is_new
        if part.key in entry:
            given = entry[part.key]
        elif isinstance(part, Part) and part.first and is_new:
            if not (given := part.first(self.member)):
                self.applying.notes.append(
                    f"The {self.names[path]} has no {part.key}, since there is no owner yet. "
                    "Name them in the file, and apply it again."
                )
        elif self.applying.exact and not is_new:
            given = catalogue.defaults_of(model)[part.key]
            if given is None:
                return
        else:
            return
        row = self.rows[path]
        row.refresh_from_db()
        with self.at((*path, part.key)):
            before = part.show(self.member, row)
        if isinstance(part, ListPart):
            is_saved = self.items(part, (*path, part.key), given, before)
        else:
            with self.at((*path, part.key)):
                is_saved = self.value(part, model, row, given, before)
        if not (is_saved or is_new):
            return
        with self.at((*path, part.key)):
            after = part.show(self.member, row)
        old, new = (exporting.brief_part(model, part.key, side) for side in (before, after))
        self.note(path, {} if is_new else old, new)

    def value(self, part: Part[Any], model: Any, row: Any, given: Any, before: Any) -> bool:
        """Whether anything differed, as with `items`."""
        if catalogue.is_body(part.shape):
            given = (catalogue.defaults_of(part.shape) if self.applying.exact else {}) | given
            self.applying.given = given
            given = differing(part.shape, given, before)
            differs = bool(given)
        else:
            old, new = (exporting.brief_part(model, part.key, side) for side in (before, given))
            differs = repr(old) != repr(new)
        if differs:
            part.save(self.applying, row, given)
        return differs

    def items(self, part: ListPart[Any], path: Path, given: list[Values], before: Any) -> bool:
        row = self.rows[path[:-1]]
        present = {identity_of(item, part.identity, fold=False): item for item in before}
        wanted = [identity_of(item, part.identity, fold=False) for item in given]
        unwanted = present.keys() - set(wanted) if self.applying.exact else set()
        differs = bool(unwanted)
        for identity in unwanted:
            with self.at(path):
                part.remove(self.applying, row, present[identity])
        for number, (identity, item) in enumerate(zip(wanted, given, strict=True)):
            values = item
            if identity in present:
                item = (catalogue.defaults_of(part.entry) if self.applying.exact else {}) | item
                values = differing(part.entry, item, present[identity])
            if values:
                self.applying.given, differs = item, True
                with self.at((*path, number)):
                    named = {key: item[key] for key in part.identity if key in item}
                    part.save(self.applying, row, named | values)
        return differs
