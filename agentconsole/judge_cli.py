"""`agentconsole judge`: the local back end of judgements on a file, with no server."""

import json
import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from agentconsole.data import StartError
from core.decoding import is_utf16

ROUNDING = 0.011  # Three shares of 0.33 are meant as the whole.


def judge(
    examples: Annotated[
        Path, typer.Option(metavar="CSV", help="Texts to learn from: columns text,label.")
    ],
    share: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL=P",
            help="A label's expected share of real traffic, such as spam=0.12. May be repeated.",
        ),
    ] = None,
) -> None:
    """Learn from examples, then judge each line of standard input, as a line of JSON."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # On a busy machine, more are slower.
    from core.matching import embeddings
    from triggers.judgements.engine import learning, scores

    pairs = read_pairs(examples)
    shares = read_shares(share or [], {label for _, label in pairs})
    if embedder := embeddings.shared():
        embedder.ready(wait=True)
    try:
        model = learning.learn(pairs, shares=shares)
    except (learning.TooFew, ValueError) as error:
        raise StartError(f"Cannot learn from {examples}. {error}") from None
    for warning in model.warnings:
        print(warning, file=sys.stderr)
    for line in sys.stdin.buffer:
        if is_utf16(line) and b"\0" in line:
            raise StartError("Standard input is UTF-16. Give it as UTF-8.")
        found = model.predict(line.decode("utf-8-sig", errors="replace").strip())
        print(json.dumps({"answer": scores.answer(found), "probabilities": found}), flush=True)


def read_pairs(path: Path) -> list[tuple[str, str]]:
    from core.matching import examples

    try:
        rows = examples.read(path)
    except examples.Unreadable as error:
        raise StartError(str(error)) from None
    if lines := [row.line for row in rows if not row.label]:
        print(
            f"Leaving out rows of {path} without a label: {len(lines)}, from line {lines[0]}.",
            file=sys.stderr,
        )
    return [(row.text, row.label) for row in rows if row.label]


def read_shares(options: list[str], labels: Collection[str]) -> dict[str, float]:
    from core.matching.examples import label_key
    from triggers.judgements.engine.lessons import named

    spellings = {label_key(label): label for label in labels}
    shares: dict[str, float] = {}
    for option in options:
        name, _, number = option.strip().rpartition("=")
        try:
            share = float(number.removesuffix("%").replace(",", "."))
        except ValueError:
            share = 0
        share /= 100 if number.endswith("%") else 1
        if not name or not 0 < share < 1:
            raise StartError(
                f"--share {option}: write LABEL=P with P between 0 and 1, as in spam=0.12."
            )
        if not (label := spellings.get(label_key(name))):
            known = named(sorted(labels)) or "none"
            raise StartError(f"--share {option}: no example has this label. They have {known}.")
        if label in shares:
            raise StartError(f"--share {option}: “{label}” has a share already.")
        shares[label] = share
    total = sum(shares.values())
    if shares and len(shares) == len(labels) and abs(total - 1) > ROUNDING:
        raise StartError(f"--share: the shares of all labels add up to {total:g}, not to 1.")
    if len(shares) < len(labels) and round(total, 9) >= 1:
        raise StartError(f"--share: {total:g} in all leaves nothing for the other labels.")
    return shares
