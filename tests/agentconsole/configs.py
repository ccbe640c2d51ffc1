"""What the tests of apply, export and history share."""

import re
from functools import partial
from pathlib import Path
from textwrap import dedent

import pytest

from agentconsole.config import applying, exporting, operator
from core.errors import Refusal
from orgs.models import Organisation

DOCS = Path(__file__).parents[2] / "docs" / "configuration.md"


def documented():
    return re.search(r"```yaml\n(.*?)```", DOCS.read_text(), re.S)[1]


def apply(member, text, **options):
    return applying.apply(member, dedent(text).lstrip("\n"), name="team.yaml", **options)


def refusal(member, text, **options):
    with pytest.raises(Refusal) as raised:
        apply(member, text, **options)
    return str(raised.value)


def apply_as_operator(slug, text, **options):
    return applying.apply_as(partial(operator.acting, slug), dedent(text), **options)


def export_all(slug="default"):
    return exporting.export(operator.onlooker(Organisation.objects.get(slug=slug)))
