"""Phrases and priorities that editors add to what a skill's author wrote."""

from typing import Any

from django.db import transaction

from agents import named
from agents.skills import checks, kits
from agents.skills.engine.catalogue import Skill
from agents.skills.models import Library, Tuning
from core.errors import Invalid, NotFound, check_fields
from orgs import audit
from orgs.models import Member

MAX_PHRASES = 50
MAX_PHRASE_CHARS = 200


def find_skill(library: Library, name: str) -> Skill:
    skill = next((skill for skill in library.all_skills if skill.name == name), None)
    if skill is None:
        raise NotFound(f"{library.name} has no such skill.")
    return skill


def tuning_of(library: Library, skill: str) -> Tuning:
    return library.tunings.filter(skill=skill).first() or Tuning(library=library, skill=skill)


def clean_phrase(phrase: str, field: str) -> str:
    phrase = " ".join(phrase.split())
    if len(phrase) > MAX_PHRASE_CHARS or not phrase.isprintable():
        raise Invalid(f"A phrase is plain text of at most {MAX_PHRASE_CHARS} characters.", field)
    return phrase


@transaction.atomic
def tune(member: Member, library: Library, skill: str, values: dict[str, Any]) -> Tuning:
    named.check_manages(member, library)
    tuning = tuning_of(library, skill if library.is_unread else find_skill(library, skill).name)
    if "phrases" in values:
        phrases = dict.fromkeys(clean_phrase(phrase, "phrases") for phrase in values["phrases"])
        values["phrases"] = [phrase for phrase in phrases if phrase]
        if len(values["phrases"]) > MAX_PHRASES:
            raise Invalid(f"A skill may have {MAX_PHRASES} added phrases.", "phrases")
    if changes := audit.assign(tuning, values):
        check_fields(tuning)
        tuning.save()
        audit.record(member, "library.skill_tuned", library.name, skill=skill, **changes)
        kits.refresh_users(library)
        transaction.on_commit(lambda: checks.run_evals(library))
    return tuning
