"""Usage as CSV: a row for each day, agent, model and trigger."""

from django.http import HttpResponse

from core.downloads import as_text, csv_attachment, csv_text
from triggers.usage.figures import DIMENSIONS, MEASURES, Usage


def as_csv(usage: Usage) -> HttpResponse:
    rows = sorted(
        # Written out, since Python would give a small cost as 1e-05.
        [day.key, *(as_text(label.name) for label in labels)]
        + [f"{amount:f}".rstrip("0").rstrip(".") for amount in sums.values()]
        for (day, *labels), sums in usage.sums("day", *DIMENSIONS)
    )
    text = csv_text(["day", *DIMENSIONS, *MEASURES], rows)
    return csv_attachment(f"usage-{usage.since}-to-{usage.until}.csv", text)
