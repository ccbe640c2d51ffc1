"""Which stories matter most, by how many others wait for them."""

import re
from typing import NamedTuple

from plans.engine.models import Story
from plans.engine.ordering import Links, components

RISKS = {
    risk: re.compile(rf"\b{pattern}\b")
    for risk, pattern in {
        "security": "security",
        "data loss": r"data[\s-]+loss",
        "regression": "regressions?",
        "incident": "incidents?",
        "compliance": "compliance",
    }.items()
}
TIERS = ("P0", "P1", "P2")


class Priority(NamedTuple):
    id: str
    tier: str
    blocks: int  # Stories that wait for it, directly or not. Each counts once.
    risk: tuple[str, ...]


def downstream(stories: dict[str, Story], blocks: Links) -> dict[str, int]:
    """Each node's story and all that wait for it, as one bit for each story, in the plan's order.

    A union of two such sets costs a few machine words, where a walk would cost the whole graph.
    """
    bits = {name: index for index, name in enumerate(stories)}
    reach: dict[str, int] = {}
    for members in components(blocks):
        reached = 0
        for member in members:
            reached |= 1 << bits[member] if member in bits else 0
            for other in blocks[member]:
                reached |= reach.get(other, 0)
        reach.update(dict.fromkeys(members, reached))
    return reach


def prioritize(stories: dict[str, Story], reach: dict[str, int]) -> list[Priority]:
    """The most urgent first."""
    found = [_priority(story, reach[name].bit_count() - 1) for name, story in stories.items()]
    return sorted(found, key=lambda priority: (priority.tier, -priority.blocks))


def _priority(story: Story, blocked: int) -> Priority:
    # What it says of other stories and of its feature is not about itself.
    own = (line.text for line in story.lines if line.section != "dependencies")
    text = "\n".join([story.title, *own]).lower()
    text = re.sub(r"\]\([^()]*+\)|\*\*feature:.*", "", text)
    risk = tuple(name for name, words in RISKS.items() if name[:4] in text and words.search(text))
    tier = "P0" if blocked >= 6 or (blocked >= 3 and risk) else "P1" if blocked >= 3 else "P2"
    return Priority(story.id, tier, blocked, risk)
