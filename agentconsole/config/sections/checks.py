from typing import Any

from pydantic import field_validator

from agentconsole.config.section import TRIGGERS, Applying, NewSecret, Section, Values
from core.errors import Invalid
from triggers.checks import api, checks, demands
from triggers.checks.models import Check


class Entry(api.NewCheck):
    @field_validator("result_schema")
    @classmethod
    def can_serve(cls, schema: dict[str, Any]) -> dict[str, Any]:
        """As the file is read, since it takes time and the database is not held yet."""
        try:
            demands.check_schema(schema)
        except Invalid as refusal:
            raise ValueError(str(refusal)) from None
        return schema


def save(applying: Applying, check: Check | None, values: Values) -> Check:
    had_address = bool(check and check.outbound_url)
    saved = api.save(applying.member, check, values)
    if saved.outbound_url and not had_address:
        if check:  # Nobody may ever have seen the one that it has.
            checks.renew_secret(applying.member, saved)
        what = f"the signing secret of the check {saved.name}"
        applying.secrets.append(NewSecret(what=what, value=saved.secret))
    return saved


SECTIONS = [
    Section(
        key="checks",
        noun="check",
        order=TRIGGERS - 10,  # After the agents' grants, and before whatever demands a check.
        entry=Entry,
        rows=checks.listed,
        show=api.describe,
        save=save,
    )
]
