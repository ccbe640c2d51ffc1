from typing import Any

from agentconsole.config.section import TRIGGERS, Applying, NewSecret, Section, Values
from triggers.checks import api, checks, demands
from triggers.checks.models import Check


def save(applying: Applying, check: Check | None, values: Values) -> Check:
    def check_schema(schema: Any, field: str) -> None:
        applying.ask(("schema", repr(schema)), lambda: demands.check_schema(schema, field), None)

    had_address = bool(check and check.outbound_url)
    saved = api.save(applying.member, check, values, check_schema)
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
        entry=api.NewCheck,
        rows=checks.listed,
        show=api.describe,
        save=save,
    )
]
