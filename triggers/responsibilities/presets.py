"""The responsibilities that come with the console. One is copied, and is then the team's own."""

from dataclasses import dataclass

from core.errors import Invalid


@dataclass(frozen=True)
class Preset:
    title: str
    summary: str
    prompt: str
    cron: str = ""
    event: str = ""


DESIGN_DRIFT = """\
Find out whether a merged pull request has left a design document behind.

1. Read the pull request that is quoted below. If none is, take the last week's merges from \
`git log`. Stop if it was merged into a side branch, or if it changes only tests, formatting, \
dependencies or documents.
2. Say to yourself what it changes that a design would describe: behaviour, an interface, a data \
format, a limit or default, or which part is responsible for what.
3. Search your worktree for the documents that describe that: design and architecture pages, \
decision records, READMEs. Search for the old names and values too. Read the passages as they are \
now, since this or a later change may have updated them.
4. A document is behind only if you can quote a sentence of it that is now false, or point to a \
list in it that claims to be complete and no longer is. A record of a past decision is not \
behind, and neither is a document that never went into such detail.

If one is behind, make one proposal for the pull request. Name the document and the pull request's \
number in the title. As the reason, quote the sentence and say what the code does now. As the \
task, give the pull request's link, each file and passage to change and the facts to put there, \
and ask for a pull request that changes nothing else."""

REPEATED_QUESTIONS = """\
Find questions that were asked at least three times in the last week and belong in the docs.

1. Call `read_questions`, and go on until you have the whole week: through its pages, and \
through each place in `more_in`.
2. Group the questions that one answer would settle, however they are worded. Count threads, not \
messages: somebody who insists has asked once. Keep the groups of three or more.
3. Drop those whose answer does not last (is it down, who is on call today), those about one \
person's own account or data, and requests to do work.
4. Look for each answer in your worktree and with `search_knowledge`. If it is there, correct and \
under the words that people used, drop the group. If it is there but wrong or hard to find, the \
task is to mend that page and not to add another.

Make one proposal for each group that is left, and at most three, the most asked first. Name the \
question in the title. As the reason, say how often it was asked, with the threads' links. As the \
task, give the question, the answer that people got (or say that they got none, and that it must \
be found out and not guessed) and the page where it belongs. Leave out names and anything \
personal, since the docs have other readers than those threads."""

PRESETS = {
    "design-drift": Preset(
        "Keep design documents true",
        "After each merged pull request, looks for a design document that it left behind.",
        DESIGN_DRIFT,
        event="pull_merged",
    ),
    "repeated-questions": Preset(
        "Turn repeated questions into docs",
        "Each weekday, looks for a question that was asked three times in a week.",
        REPEATED_QUESTIONS,
        cron="0 9 * * 1-5",
    ),
}


def values_of(name: str) -> dict[str, str]:
    """What the preset fills in. Nothing, for no name."""
    if not name:
        return {}
    if (preset := PRESETS.get(name)) is None:
        raise Invalid(f"The presets are {' and '.join(PRESETS)}.", "preset")
    return {"prompt": preset.prompt, "cron": preset.cron, "event": preset.event}


def name_of(prompt: str) -> str:
    """The preset whose very words these are, or ""."""
    return next((name for name, preset in PRESETS.items() if preset.prompt == prompt), "")
