"""A library's trigger evals and its reachability audit."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from agents import named
from agents.skills.engine import evals
from agents.skills.engine.catalogue import Case, Catalogue, Skill
from agents.skills.engine.models import warning
from agents.skills.engine.resolver import Resolver
from agents.skills.models import EvalCase, Library, Tuning
from core.errors import Conflict, Invalid, check_fields, get_or_refuse
from orgs import audit as audit_log
from orgs import hints
from orgs.models import Member

MAX_CASES = 1000
MAX_NAMED = 10


def cases_of(library: Library, catalogue: Catalogue | None = None) -> list[Case]:
    """Those written in the console, then those in the files of `catalogue` or the current one."""
    catalogue = catalogue or (library.current.contents if library.current else None)
    own = [Case(intent=c.intent, expected=c.expected or None) for c in library.cases.order_by("pk")]
    return own + (catalogue.cases if catalogue else [])


def resolver_for(
    library: Library,
    skills: Sequence[Skill] | None = None,
    trying: Tuning | None = None,
    *,
    wait: bool = True,
) -> Resolver:
    """`trying` takes the place of its skill's stored tuning.

    By default it waits for the model, since scores with and without one cannot be compared.
    """
    tunings = {row.skill: row for row in [*library.tunings.all(), *filter(None, [trying])]}
    return Resolver(
        library.skills if skills is None else skills,
        {name: row.phrases for name, row in tunings.items()},
        {name: row.priority for name, row in tunings.items()},
        wait=wait,
    )


def compare(library: Library, new: Catalogue) -> tuple[evals.Score | None, list[evals.Failure]]:
    """The new version's score, and its failures that the current version does not share."""
    cases = cases_of(library, new) + lost_cases(library, new)
    if not cases:
        return None, []
    after = evals.run(resolver_for(library, [s for s in new.skills if not s.broken]), cases)
    if not (library.current and after.failures):
        return after, []
    failed_before = {failure.intent for failure in evals.run(resolver_for(library), cases).failures}
    return after, [failure for failure in after.failures if failure.intent not in failed_before]


def lost_cases(library: Library, new: Catalogue) -> list[Case]:
    """Those that a faulty file no longer yields, as when the skill that they expect is gone."""
    faulty = {problem.path for problem in new.problems if problem.level == "error"}
    kept = {case.intent for case in new.cases}
    earlier = library.current.contents.cases if library.current else []
    return [case for case in earlier if case.path in faulty and case.intent not in kept]


def run_evals(library: Library) -> None:
    """It may load a model, so never call it inside a transaction."""
    library.refresh_from_db()
    cases = cases_of(library)
    library.score = evals.run(resolver_for(library), cases).model_dump() if cases else None
    Library.objects.filter(pk=library.pk, current=library.current_id).update(score=library.score)
    hints.changed(library.org_id, "library")


def audit(library: Library) -> None:
    """Adds what only the server knows to what reading the files found."""
    found = list(library.current.contents.problems) if library.current else []
    names = {skill.name for skill in library.skills}
    unused = set(names)
    for row in library.enabled.filter(agent__removed_at=None):
        unused -= {skill.name for skill in row.among(library.skills)}
        if gone := set(row.names) - names:
            found.append(warning("", f"Enabled for an agent, but gone or broken: {some(gone)}."))
    if unused:
        found.append(warning("", f"Enabled for no agent: {some(unused)}."))
    if gone := set(library.cases.values_list("expected", flat=True)) - names - {""}:
        found.append(warning("", f"Expected by an eval case, but gone or broken: {some(gone)}."))
    found.sort(key=lambda problem: problem.level != "error")
    library.findings, library.audited_at = [p.model_dump() for p in found], timezone.now()
    library.save(update_fields=["findings", "audited_at"])
    hints.changed(library.org_id, "library")


def some(names: set[str]) -> str:
    more = len(names) - MAX_NAMED
    return ", ".join(sorted(names)[:MAX_NAMED]) + (f" and {more} more" if more > 0 else "")


def run_both(library: Library) -> None:
    run_evals(library)
    with transaction.atomic():
        named.lock(library)
        audit(library)


def run_by_hand(member: Member, library: Library) -> None:
    named.check_manages(member, library)
    run_both(library)


def set_case(
    member: Member, library: Library, intent: str, expected: str, case_id: int | None = None
) -> EvalCase:
    case = store_case(member, library, intent, expected, case_id)
    run_both(library)
    return case


def store_case(
    member: Member, library: Library, intent: str, expected: str, case_id: int | None = None
) -> EvalCase:
    """Without an id, a case with the same input gets the new expectation."""
    named.check_manages(member, library)
    if expected and not library.is_unread and expected not in {s.name for s in library.skills}:
        raise Invalid(f"{library.name} has no working skill {expected[:100]}.", "expected")
    intent = " ".join(intent.split())
    with transaction.atomic():
        twin = library.cases.filter(intent=intent).first()
        case = get_or_refuse(library.cases.all(), pk=case_id) if case_id else twin
        if twin and twin != case:
            raise Conflict("Another case has this input.", "intent")
        if case is None and library.cases.count() >= MAX_CASES:
            raise Invalid(f"A library may have {MAX_CASES:,} cases written here.", "intent")
        case = case or EvalCase(library=library)
        case.intent, case.expected = intent, expected
        check_fields(case)
        case.save()
        audit_log.record(member, "library.case_set", library.name, intent=intent, expected=expected)
    return case


def remove_case(member: Member, library: Library, case_id: int) -> None:
    drop_case(member, library, case_id)
    run_both(library)


def drop_case(member: Member, library: Library, case_id: int) -> None:
    named.check_manages(member, library)
    with transaction.atomic():
        case = get_or_refuse(library.cases.all(), pk=case_id)
        audit_log.record(member, "library.case_removed", library.name, intent=case.intent)
        case.delete()
