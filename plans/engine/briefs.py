"""Groups as text: what an agent is given, and the files that `slice` writes."""

import json
from collections.abc import Sequence
from typing import Any

from plans.engine.groups import Group, group_data, profile_named
from plans.engine.handoff import resume_prompt
from plans.engine.markdown import code, table
from plans.engine.models import Command, Document, Plan

GROUPS_FILE = "groups.json"
INSTRUCTIONS = """\
Implement the stories of this group, in this order, and no others. The groups that it depends on \
have landed. Target files are named from the root of the repository. Do not change the plan, or \
weaken a test to make it pass."""


def group_text(plan: Plan, group: Group) -> str:
    stories = [plan.stories[name] for name in group.stories]
    documents: list[Document] = [plan.readme, *(plan.features[name] for name in group.features)]
    documents += [document for story in stories for document in (story, *story.tasks)]
    blocks = [
        f"# Group {group.number} — {group.title}",
        INSTRUCTIONS,
        "\n".join(f"{n}. {story.id}: {story.title}" for n, story in enumerate(stories, 1)),
        "## Tests",
        _listed(group.tests, "The tasks give no command."),
        "## Gate",
        _listed(group.gate, "The acceptance criteria give no command."),
        "## From the plan",
        *(f"---\n\nFrom `{d.file}`:\n\n{d.text.strip()}" for d in documents if d.text.strip()),
        "---",
    ]
    return "\n\n".join(blocks) + "\n"


def slice_files(plan: Plan, groups: Sequence[Group], budget: str, plan_path: str) -> dict[str, str]:
    """By their paths under `.ai-harness/`. `groups.json` is for `folder.read_groups`."""
    files = {
        group.file: f"{group.text}\nEstimate: about {group.tokens:,} tokens ({budget}).\n\n"
        f"To start: {code(resume_prompt(group.number, plan_path))}\n"
        for group in groups
    }
    kept = {"budget": budget, "digest": plan.digest, "groups": [group_data(g) for g in groups]}
    files["session-plan.md"] = session_plan(plan, groups, budget, plan_path)
    files[GROUPS_FILE] = json.dumps(kept) + "\n"
    return files


def slice_data(groups: Sequence[Group], budget: str) -> dict[str, Any]:
    """What `slice --format json` prints."""
    return {
        "profile": budget,
        "budget": profile_named(budget).tokens,
        "groups": [
            {
                "n": group.number,
                "title": group.title,
                "slug": group.slug,
                "tokens": group.tokens,
                "features": list(group.features),
                "stories": list(group.stories),
                "dependsOn": list(group.depends_on),
                "phase": group.phase,
                "tests": [command.text for command in group.tests],
                "gate": [command.text for command in group.gate],
            }
            for group in groups
        ],
        "filenames": [group.file.removeprefix("groups/") for group in groups],
    }


def session_plan(plan: Plan, groups: Sequence[Group], budget: str, plan_path: str) -> str:
    rows = (
        (
            f"[{group.number}]({group.file})",
            group.title,
            group.phase_title,
            ", ".join(group.stories),
            f"{group.tokens:,}",
            ", ".join(map(str, group.depends_on)) or "none",
        )
        for group in groups
    )
    blocks = [
        f"# Session plan — {plan.title}",
        f"Budget: {budget}, at most {profile_named(budget).tokens:,} tokens a group.",
        table(("Group", "Title", "Phase", "Stories", "Tokens", "Depends on"), rows),
        "## To implement a group",
        "1. Start a fresh session, and read the group's file. It has all of the plan that the "
        "group needs.\n"
        "2. Implement its stories in the order given, and no others.\n"
        f"3. Run {code(f'agentconsole plan run {plan_path} --group N')}. It runs the tests and the "
        "gate, and prints the handoff.",
    ]
    return "\n\n".join(blocks) + "\n"


def _listed(commands: Sequence[Command], otherwise: str) -> str:
    return "\n".join(f"- {code(c.text)} ({c.where})" for c in commands) or otherwise
