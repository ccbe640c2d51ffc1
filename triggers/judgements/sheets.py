"""Examples from and to CSV."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from django.db import transaction
from django.http import HttpResponse

from core.downloads import as_text, csv_attachment, csv_text
from core.errors import Invalid, Refusal
from core.matching import examples as files
from core.matching.examples import label_key
from orgs import audit
from orgs.models import Member
from triggers.judgements import examples, judgements, judging
from triggers.judgements.models import MAX_LABEL_CHARS, Example, Judgement

MAX_ROWS, MAX_LISTED = 50_000, 100
INNER_APOSTROPHE = re.compile(r"([;\t\r\n][ \"]*)'")


@dataclass
class Report:
    read: int = 0
    added: int = 0
    relabelled: int = 0
    known: int = 0  # There already, or twice in the file.
    refused: int = 0
    problems: list[str] = field(default_factory=list)  # Of the first that were refused.
    unknown_labels: dict[str, int] = field(default_factory=dict)  # Each with its number of rows.
    adopted: list[str] = field(default_factory=list)

    def refuse(self, row: files.Example, why: str) -> None:
        self.refused += 1
        if len(self.problems) < MAX_LISTED:
            self.problems.append(f"Line {row.line}: {why}")


def as_written(cell: str) -> str:
    """Takes away the apostrophes that an export put in, and no others."""
    plain = INNER_APOSTROPHE.sub(r"\1", cell.removeprefix("'"))
    return plain if as_text(plain) == cell else cell


def read(data: bytes, name: str) -> list[files.Example]:
    try:
        rows = files.parse(data, name)
    except files.Unreadable as problem:
        raise Invalid(str(problem), "file") from None
    if not 0 < len(rows) <= MAX_ROWS:
        raise Invalid(f"{name} has {len(rows):,} rows, and may have 1 to {MAX_ROWS:,}.", "file")
    return [row._replace(text=as_written(row.text), label=as_written(row.label)) for row in rows]


def unknown_labels(judgement: Judgement, rows: list[files.Example]) -> dict[str, int]:
    """Each as it is first spelt, with its number of rows."""
    from triggers.judgements.engine.learning import MAX_LABELS

    own = {label_key(label) for label in judgement.labels} | {""}
    spelt = {label_key(row.label): row.label for row in reversed(rows)}
    counts = Counter(label_key(row.label) for row in rows if label_key(row.label) not in own)
    if len(counts) > MAX_LABELS or any(len(label) > MAX_LABEL_CHARS for label in counts):
        raise Invalid(
            f"A file may have {MAX_LABELS} labels of {MAX_LABEL_CHARS} characters. Are its columns "
            "text and label the wrong way round?",
            "file",
        )
    return {spelt[label]: count for label, count in counts.items()}


@transaction.atomic
def take_in(
    member: Member, judgement: Judgement, rows: list[files.Example], meanings: Mapping[str, str]
) -> Report:
    """`meanings` say which answer a file's label is. One that means itself becomes a new answer."""
    judgements.lock(member, judgement)
    report, unknown = Report(read=len(rows)), unknown_labels(judgement, rows)
    report.adopted = [label for label in unknown if meanings.get(label) == label]
    if report.adopted:
        if judgement.kind != Judgement.Kind.CHOICE:
            raise Invalid("Only a choice of one of several takes new answers from a file.")
        criteria = [*judgement.criteria, *({"label": label} for label in report.adopted)]
        judgements.save(member, judgement, {"criteria": criteria})
    label_for = {label_key(label): label for label in judgement.labels}
    for theirs, own in meanings.items():
        label_for[label_key(theirs)] = examples.checked_label(judgement, own)
    report.unknown_labels = {k: n for k, n in unknown.items() if label_key(k) not in label_for}
    store(judgement, sort_out(rows, label_for, report), report)
    if report.added or report.relabelled:
        counts = {"added": report.added, "relabelled": report.relabelled}
        examples.changed(member, judgement, "examples_imported", **counts)
    return report


def sort_out(
    rows: list[files.Example], label_for: dict[str, str], report: Report
) -> dict[str, files.Example]:
    taken: dict[str, files.Example] = {}
    for row in rows:
        try:
            text, label = judging.checked_text(row.text), label_for.get(label_key(row.label))
        except Refusal as refusal:
            report.refuse(row, str(refusal))
            continue
        if label is None:
            why = f"“{row.label}” is not one of the answers." if row.label else "It has no label."
            report.refuse(row, why)
        elif text not in taken:
            taken[text] = row._replace(label=label)
        elif taken[text].label == label:
            report.known += 1
        else:
            report.refuse(row, f"Line {taken[text].line} gives the same text another label.")
    return taken


def store(judgement: Judgement, taken: dict[str, files.Example], report: Report) -> None:
    # Comparing with those from places would tell what was said there.
    present = {each.text: each for each in judgement.examples.filter(place=None)}
    new, moved = [], defaultdict(list)
    for text, row in taken.items():
        if text not in present:
            new.append(Example(judgement=judgement, text=text, label=row.label, origin="file"))
        elif present[text].label == row.label:
            report.known += 1
        else:
            moved[row.label].append(present[text].pk)
    examples.check_room(judgement, len(new))
    report.added = len(Example.objects.bulk_create(new))
    for label, ids in moved.items():
        report.relabelled += judgement.examples.filter(pk__in=ids).update(
            label=label, origin="file"
        )


def export(member: Member, judgement: Judgement) -> HttpResponse:
    found = examples.search(member, judgement).order_by("created_at", "pk")
    rows = [[as_text(e.text), as_text(e.label), e.get_origin_display()] for e in found]
    audit.record(member, "judgement.examples_exported", judgement.name)
    return csv_attachment(f"{judgement.name}.csv", csv_text(["text", "label", "origin"], rows))
