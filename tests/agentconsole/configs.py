"""What the tests of apply, export and history share."""

import re
from pathlib import Path
from textwrap import dedent

from agentconsole.config import applying

DOCS = Path(__file__).parents[2] / "docs" / "configuration.md"


def documented():
    return re.search(r"```yaml\n(.*?)```", DOCS.read_text(), re.S)[1]


def apply(member, text, **options):
    return applying.apply(member, dedent(text).lstrip("\n"), name="team.yaml", **options)
