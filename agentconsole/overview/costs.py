"""What the organisation has used lately."""

from dataclasses import dataclass
from datetime import timedelta

from orgs.models import Member
from triggers.usage import figures
from triggers.usage.figures import Figures, Filters, Usage
from triggers.usage.models import Terms

DAYS = 14


@dataclass
class Costs:
    usage: Usage
    today: Figures
    total: Figures

    @property
    def measure(self) -> str:
        """A subscription reports no cost, and a script no tokens."""
        return "cost" if self.total.cost else "tokens" if self.total.tokens else "turns"


def of(member: Member, terms: Terms) -> Costs:
    since = terms.today - timedelta(days=DAYS - 1)
    usage = Usage(member, terms, Filters.model_validate({"since": since}))
    days = usage.by_day()
    return Costs(usage, figures.total(days[-1:]), figures.total(days))
