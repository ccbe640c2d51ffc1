"""How many tokens a session needs to hold some stories and the files that they change."""

import math
from collections.abc import Iterable
from functools import cache

from plans.engine.groups import Profile
from plans.engine.models import Document, Plan, SizeOf, Story
from plans.engine.targets import leaves_repository

TOKENS_PER_CHARACTER = 0.27
NEW_FILE_TOKENS = 500
INSTRUCTION_TOKENS = 300
# An agent does not read these as text, however large they are.
NOT_TEXT = (
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".pdf", ".woff", ".woff2", ".ttf"),
    *(".zip", ".gz", ".jar", ".mp3", ".mp4", ".wasm", ".sqlite", ".sqlite3"),
)

# Tokens, by what takes them: a target's path, or "plan:" and a document's id. So what two stories
# share is counted once when their loads are merged.
Load = dict[str, int]


def tokens_in(characters: int) -> int:
    return math.ceil(characters * TOKENS_PER_CHARACTER)


def story_loads(plan: Plan, size_of: SizeOf) -> dict[str, Load]:
    """What each story would take in a group of its own."""

    @cache
    def target_tokens(path: str) -> int:
        unread = leaves_repository(path) or path.lower().endswith(NOT_TEXT)
        size = None if unread else size_of(path)
        return NEW_FILE_TOKENS if size is None else tokens_in(size)

    @cache
    def shared(feature: str) -> Load:
        documents = (plan.readme, plan.features[feature])
        return {"plan:": INSTRUCTION_TOKENS} | {f"plan:{d.id}": _tokens(d) for d in documents}

    def load(story: Story) -> Load:
        own = {f"plan:{story.id}": sum(map(_tokens, (story, *story.tasks)))}
        return shared(story.feature) | own | {p: target_tokens(p) for p, _ in story.targets}

    return {name: load(story) for name, story in plan.stories.items()}


def merged(loads: Iterable[Load]) -> Load:
    return {key: tokens for load in loads for key, tokens in load.items()}


def too_large(story: Story, load: Load, profile: Profile) -> str:
    """Why the story cannot fit a group of its own, or "" if it can."""
    tokens = sum(load.values())
    if tokens <= profile.tokens:
        return ""
    heaviest = max(load, key=load.__getitem__)
    cause = "the plan's own text" if heaviest.startswith("plan:") else heaviest
    return (
        f"{story.id} alone needs about {tokens:,} tokens, and the {profile.name} budget is "
        f"{profile.tokens:,}. The largest share is {cause}, with {load[heaviest]:,}."
    )


def _tokens(document: Document) -> int:
    """A group's text repeats each command, and puts a line above each document."""
    repeated = sum(len(command.text) + len(document.file) + 20 for command in document.commands)
    return tokens_in(len(document.text) + len(document.file) + 40 + repeated)
