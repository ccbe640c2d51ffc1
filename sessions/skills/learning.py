"""Finds in real traffic the phrases and priorities that would have routed it better."""

import re
from collections import Counter
from datetime import timedelta
from itertools import groupby

from django.db.models import Exists, OuterRef
from django.utils import timezone
from django.utils.text import Truncator

from agents.skills import kits, tuning
from agents.skills.engine.resolver import MAX_PRIORITY, Resolver
from agents.skills.engine.text import plain
from agents.skills.models import Library
from core.matching import terms
from core.planning import mostly
from daemon.wire import MASK
from orgs import hints, secrets
from orgs.models import Member
from sessions.models import Turn
from sessions.skills import dispatches, proposals
from sessions.skills.models import Dispatch, Proposal, is_shareable

BATCH = 500
MAX_OPEN_PER_SKILL = 5
PHRASE_CHARS = 120
WINDOW = timedelta(days=30)
# How often a skill must have been passed over, or picked in vain, before its priority is doubted.
ENOUGH = 5
# They say who and where, not what.
NOISE = re.compile(r"(?<!\S)\S*(?:@|://)\S*|```.*", re.S)
SECRET = re.compile(
    rf"{MASK}|(?=[a-z_-]*\d)[a-z0-9_+/-]{{20}}"
    r"|(password|passphrase|secret|token|key|密码) ?(is |[:=是])",
    re.I,
)


def learn(org_id: int) -> None:
    running = Turn.objects.filter(
        session=OuterRef("session"), number=OuterRef("turn"), state__in=Turn.OPEN
    )
    fresh = Dispatch.objects.filter(~Exists(running), ranked_first=None, session__trial_case=None)
    fresh = fresh.filter(mostly("session__org", org_id), session__skill_draft=None)
    touched = set[str]()
    while batch := list(fresh.order_by("kit", "pk")[:BATCH]):
        for kit_id, group in groupby(batch, lambda dispatch: dispatch.kit_id):
            kit = kits.load(kit_id)
            resolver = Resolver(kit.skills(), kit.phrases, kit.priorities, wait=True)
            touched |= {part.library for part in kit.parts}
            for dispatch in group:
                found = resolver.resolve(task_of(dispatch))
                dispatch.ranked_first = found.matches[0].skill if found.confident else ""
                unseen = Dispatch.objects.filter(pk=dispatch.pk, ranked_first=None)
                if unseen.update(ranked_first=dispatch.ranked_first):
                    propose_phrase(dispatch, kit)
    for library in Library.objects.filter(pk__in=touched, removed_at=None):
        propose_priorities(library)
        hints.changed(library.org_id, "library")
    waiting = Proposal.objects.filter(state=Proposal.State.OPEN).values("library")
    for library in Library.objects.filter(org=org_id, removed_at=None, pk__in=waiting):
        proposals.bring_up_to_date(library)


def task_of(dispatch: Dispatch) -> str:
    """Without a skill's name: the question is whether the rest would have found it."""

    def unless_named(found: re.Match[str]) -> str:
        return "" if (found[1] or found[2]).lower() in dispatch.named else found[0]

    return " ".join(NOISE.sub("", dispatches.BY_HAND.sub(unless_named, dispatch.text)).split())


def propose_phrase(dispatch: Dispatch, kit: kits.Content) -> None:
    # With several skills, nothing says which words led to which.
    if len(dispatch.used) != 1 or dispatch.ranked_first in dispatch.used:
        return
    [skill] = dispatch.used
    phrase = Truncator(task_of(dispatch)).chars(PHRASE_CHARS, "").strip(" ,:;")
    part = kit.part_of(skill)
    library = Library.objects.filter(pk=part.library, removed_at=None).first() if part else None
    if not (library and is_worth_sharing(phrase)):
        return
    known = tuning.tuning_of(library, skill).phrases
    if len(known) >= tuning.MAX_PHRASES or key_of(phrase) in map(key_of, known):
        return
    # An agent or a guest cannot be asked, and what they wrote may repeat what others said.
    if not Member.objects.filter(org=library.org_id, user__email=dispatch.author).exists():
        return
    # Another person's unshared proposal neither counts this one nor takes its place.
    of_skill = library.proposals.filter(skill=skill, priority=None)
    related = of_skill.filter(is_shareable()) | of_skill.filter(source__author=dispatch.author)
    if twin := related.filter(words=key_of(phrase)).first():
        twin.seen += 1
        twin.save(update_fields=["seen"])
    elif related.filter(state=Proposal.State.OPEN).count() < MAX_OPEN_PER_SKILL:
        proposal = Proposal(library=library, skill=skill, phrase=phrase, source=dispatch)
        proposal.words, proposal.evidence = key_of(phrase), evidence_for(dispatch, kit)
        proposals.measure(proposal)
        proposal.save()


def is_worth_sharing(phrase: str) -> bool:
    """“Can you do it” would lead every task to the skill."""
    says_something = len(set(terms.words(phrase))) >= 2
    return says_something and phrase.isprintable() and not SECRET.search(phrase)


def key_of(phrase: str) -> str:
    return secrets.digest(plain(phrase))


def evidence_for(dispatch: Dispatch, kit: kits.Content) -> str:
    how = "A person had to name it" if dispatch.named else "The agent opened it"
    rival = dispatch.ranked_first
    if rival and kit.part_of(rival) != kit.part_of(dispatch.used[0]):
        rival = "a skill of another library"  # Its editors may not be allowed to see that one.
    return f"{how}, and the resolver picks {rival or 'nothing'} for these words."


def propose_priorities(library: Library) -> None:
    """Counts cover private sessions too. A number tells nothing of their content."""
    past = library.proposals.exclude(priority=None).order_by("created_at")
    last = {proposal.skill: proposal for proposal in past}
    recent = Dispatch.objects.filter(
        session__org=library.org_id, created_at__gt=timezone.now() - WINDOW
    )
    counts = Counter[tuple[str, str]]()
    for dispatch in recent.exclude(ranked_first=None).defer("text").iterator():
        kit, first, used = kits.load(dispatch.kit_id), dispatch.ranked_first, dispatch.used
        for skill in {first, *used} if first and used else ():
            part, earlier = kit.part_of(skill), last.get(skill)
            # What an editor has already weighed is no evidence for a second proposal.
            is_new = not earlier or (
                earlier.decided_at and earlier.decided_at < dispatch.created_at
            )
            if part and part.library == library.pk and is_new:
                outcome = "right" if first in used else "in vain" if skill == first else "missed"
                counts[skill, outcome] += 1
    for skill in (skill.name for skill in library.skills):
        right, missed, in_vain = (counts[skill, key] for key in ("right", "missed", "in vain"))
        if missed >= ENOUGH and missed > right + in_vain:
            why = f"It was used {missed} times when the resolver put another first."
            propose_priority(library, skill, +1, missed, why)
        elif in_vain >= ENOUGH and in_vain > right + missed:
            why = f"The resolver put it first {in_vain} times when another was used."
            propose_priority(library, skill, -1, in_vain, why)


def propose_priority(library: Library, skill: str, step: int, seen: int, why: str) -> None:
    priority = tuning.tuning_of(library, skill).priority + step
    if abs(priority) <= MAX_PRIORITY:
        proposal = Proposal(library=library, skill=skill, priority=priority, seen=seen)
        proposal.evidence = why
        proposals.measure(proposal)
        proposal.save()
