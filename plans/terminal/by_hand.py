"""`run` with no agent: tests and hands off the work that a person has done."""

from dataclasses import dataclass
from pathlib import Path

from plans.engine.errors import Exit, Misuse
from plans.engine.folder import Folder, write_harness
from plans.engine.groups import Group, commands_for, pauses_after
from plans.engine.handoff import Handoff, Result, make_handoff
from plans.engine.models import Command
from plans.engine.state import State, after_group, write_state
from plans.engine.targets import covers
from plans.terminal import consent, git, processes, slicing
from plans.terminal.options import Options
from plans.terminal.output import agrees, literal, note, show, show_failure
from plans.terminal.progress import Progress, alone_in, handoff_file, read_progress, write_progress
from plans.terminal.reading import graph_of, open_folder

TIMED_OUT = 124  # As timeout(1) has it.


@dataclass
class Run:
    path: Path
    folder: Folder
    groups: list[Group]
    state: State
    progress: Progress
    options: Options


def run(path: Path, options: Options) -> Exit:
    folder = open_folder(path)
    with alone_in(folder.path):
        groups, state = slicing.current(path, folder, graph_of(path, folder), options.budget)
        progress = read_progress(folder.path)
        if not git.is_repository(folder):
            note(f"{path} is in no Git repository, so Landed cannot say which files have changed.")
        return _go(Run(path, folder, groups, options.applied_to(state), progress, options))


def _go(run: Run) -> Exit:
    group = _first(run)
    if group is None:
        show(f"{run.path} is finished: there is no group left.")
        return Exit.SUCCESS
    while True:
        is_in_turn = group.number == run.state.current_group
        handoff = _hand_off(run, group)
        if not handoff.passed:
            return Exit.GATE_FAILED
        if handoff.next_number is None:
            return Exit.PAUSED if run.state.hitl_mode == "hard" else Exit.SUCCESS
        following, mode = run.groups[handoff.next_number - 1], run.state.hitl_mode
        if pauses_after(group, run.groups, mode):
            question = f"Check group {following.number} now? Answer when its work is done."
            if mode != "soft" or not agrees(question):
                return Exit.PAUSED
        elif not is_in_turn or run.options.group:
            return Exit.SUCCESS
        elif _would_pass_unbegun(run, following):
            note(f"Group {following.number} has no command to run, and none of its files changed.")
            return Exit.PAUSED
        print()
        group = following


def _first(run: Run) -> Group | None:
    number = run.options.group or run.state.current_group
    if number > len(run.groups):
        if run.options.group:
            raise Misuse(f"There is no group {number}: the last is {len(run.groups)}.")
        return None
    group, done = run.groups[number - 1], run.state.last_completed_group
    if missing := [other for other in group.depends_on if other > done]:
        raise Misuse(f"Group {number} depends on group {missing[0]}, which is not complete.")
    return group


def _would_pass_unbegun(run: Run, group: Group) -> bool:
    has_commands = any(commands_for(group, run.state.testing_mode))
    return not has_commands and not any(_is_target(group, path) for path in _changed(run))


def _hand_off(run: Run, group: Group) -> Handoff:
    state, progress = run.state, run.progress
    tests, gate = commands_for(group, state.testing_mode)
    consent.obtain(run.path, run.folder, [*tests, *gate], run.options)
    changed = _changed(run)
    results: dict[str, Result] = {}
    _execute(run, tests, results)
    if all(result.passed for result in results.values()):
        _execute(run, gate, results)

    key, done = " ".join(group.stories), state.last_completed_group
    later = [other for other in run.groups[done:] if other is not group]
    ahead = {
        p for p in changed if not _is_target(group, p) and any(_is_target(g, p) for g in later)
    }
    landed = {*progress.landed.get(key, ()), *changed - ahead}
    # The state is one count, so a group that is checked ahead of its turn cannot move it.
    is_ahead = group.number > done + 1
    upcoming = done if is_ahead else max(done, group.number)
    handoff = make_handoff(
        group,
        run.groups[upcoming] if upcoming < len(run.groups) else None,
        plan_path=str(run.path),
        testing=state.testing_mode,
        changed=landed,
        results=results.values(),
    )
    if handoff.passed and git.is_repository(run.folder):
        progress.began, progress.waiting = git.now(run.folder.root), sorted(ahead)
        progress.landed[key] = sorted(landed)
    progress.last_handoff = group.number
    run.state = state if is_ahead else after_group(state, group, handoff)
    # The state comes last: cut off before it, the group is only checked again.
    write_harness(run.folder.path, {handoff_file(group.number): handoff.text})
    write_progress(run.folder.path, progress)
    write_state(run.folder.path, run.state)
    show(handoff.text)
    if is_ahead:
        note(f"Group {done + 1} comes first, so group {group.number} is checked again in its turn.")
    return handoff


def _execute(run: Run, commands: tuple[Command, ...], results: dict[str, Result]) -> None:
    for text in (command.text for command in commands if command.text not in results):
        note(f"$ {literal(text)}")
        status, output = processes.run(text, run.folder.root, run.options.timeout)
        if status != 0:
            show_failure(output)
        if status is None:
            note(f"  Stopped after {run.options.timeout} s. --timeout allows more.")
        results[text] = Result(text, TIMED_OUT if status is None else status)


def _changed(run: Run) -> set[str]:
    if not git.is_repository(run.folder):
        return set()
    root, began = run.folder.root, run.progress.began
    if began is None or (began.commit and not git.is_known(root, began.commit)):
        began = git.arrival(run.folder)
    return git.changed_since(root, began).union(run.progress.waiting)


def _is_target(group: Group, path: str) -> bool:
    return any(covers(target, path) for part in group.parts for target in part.targets)
