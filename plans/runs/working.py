"""A group's session: opening it, prompting its agent, and seeing how that went."""

from django.utils.text import Truncator

from agents.models import SCRIPT_RUNTIME
from daemon.wire.plans import BRANCH_GONE
from plans.runs import records, script
from plans.runs.models import PlanRun, RunGroup
from plans.runs.records import Halt
from sessions import conversations, places, prompts, turns, waking
from sessions.models import Call, Conversation, Message, Revision, Session, Turn
from sessions.transcript import writing

CAUSE = "plan"  # What the usage figures count these turns under.
NO_SUCH_REF = "couldn't find remote ref refs/heads/"  # Git's words.
Cause, Step = PlanRun.Cause, RunGroup.State


def author(run: PlanRun) -> waking.Author:
    return waking.Author(Message.Kind.BOT, f"the plan {run.plan.name}")


def open_session(group: RunGroup) -> Session:
    """Its own branch is not the run's, to which its agent could otherwise push unchecked work."""
    if group.session:
        return group.session
    run, place = group.run, places.editors_place(group.run.agent)
    title = Truncator(f"{run.plan.name}, group {group.number}: {group.title}").chars(80)
    title = prompts.masked(run.agent, title)
    talk = Conversation(place=place, title=title, joined=[run.agent_id], **place.readers_now())
    talk.save()
    session = waking.new_session(talk, run.agent, author(run))
    session.repository, session.started_by = run.repository, run.started_by
    # It says where the worktree starts from, which `begin` decides.
    code = {
        "url": run.repository.url,
        "remote_id": run.repository.remote_id,
        "ref": Revision.NO_REF,
    }
    session.revision = Revision.objects.create(place=place, thread_key=f"plan {session.pk}", **code)
    session.save(update_fields=["repository", "started_by", "revision"])
    # A card belongs to a turn, and the one for the commands comes before the agent's first.
    inbox = [prompts.inbox_entry(author(run).name, title, [])]
    session.turns.create(number=0, state=Turn.State.ENDED, outcome="done", inbox=inbox)
    records.update(group, session=session, earlier_tokens=group.tokens)
    return session


def session_of(group: RunGroup) -> Session:
    """For a group that has begun, and whose worktree is needed."""
    session, agent = group.session, group.run.agent
    if session is None:
        detail = f"The session of group {group.number} was deleted. Try again to begin it afresh."
        raise Halt(Cause.AGENT, detail, group)
    if not session.has_history or session.is_in_place:
        return session
    if agent.pool_id and session.machine is None:
        if group.state not in (Step.READY, Step.CHECKING, Step.PUSHING):
            return session  # Its agent goes on elsewhere, and is told what was lost.
        raise Halt(
            Cause.MACHINE,
            f"The work of group {group.number} is on {session.moved_from}, which was given up. "
            "Try again if that machine is back, or begin the group afresh.",
            group,
        )
    raise Halt(
        Cause.MACHINE,
        f"{agent.name} has left {session.machine or session.moved_from}, where the work of group "
        f"{group.number} is. Move it back and try again, or begin the group afresh.",
        group,
    )


def is_busy(session: Session) -> bool:
    is_waiting = session.calls.filter(state=Call.State.OPEN).exists()
    return session.is_live or bool(session.terminal_command) or is_waiting


def check_tokens(group: RunGroup) -> None:
    run = group.run
    if run.max_tokens and (used := records.tokens(run)) >= run.max_tokens:
        detail = f"It has used {used:,} tokens, and its cap is {run.max_tokens:,}."
        raise Halt(Cause.BUDGET, f"{detail} Raise the cap to go on.", group)


def prompt(group: RunGroup, text: str, *, is_try: bool = True) -> None:
    session, run = session_of(group), group.run
    check_tokens(group)
    name = author(run).name
    said = Message(kind=Message.Kind.BOT, author_name=name, text=prompts.masked(run.agent, text))
    more = {"why": f"{name} asked", "signed": True, "trigger": CAUSE}
    with writing(session.pk) as transcript:
        entry = prompts.inbox_entry(name, said.text, [], typed=text, **more)
        waking.show(transcript, turns.enqueue(transcript, [entry]).number, said)
    session.refresh_from_db()
    records.update(group, state=Step.WORKING, tries=group.tries + is_try)


def begin(group: RunGroup) -> None:
    """Or goes on, in the session and the worktree where it was cut off."""
    run, session = group.run, open_session(group)
    if not group.tries and not group.trial:
        if branch := run.branch if run.commit else run.base_branch:
            start = Revision.objects.filter(pk=session.revision_id or 0)
            start.update(ref=f"refs/heads/{branch}")
        prompt(group, script.first_prompt(group))
    elif session.can_continue:
        last = session.turns.get(number=session.turn_count)
        asked = "\n\n".join(map(prompts.as_typed, last.inbox))
        is_begun = conversations.did_anything(session, last)
        is_script = session.agent.runtime == SCRIPT_RUNTIME  # It has no memory.
        prompt(group, conversations.CONTINUE if is_begun and not is_script else asked, is_try=False)
    elif not session.turns.filter(state__in=Turn.OPEN).exclude(stopped_by="").exists():
        records.update(group, state=Step.WORKING)


def watch(group: RunGroup) -> None:
    """Makes it ready for its commands once its agent has nothing left to do."""
    session = session_of(group)
    if is_busy(session):
        records.update(group, state=Step.WORKING)
        return
    if not session.can_continue:
        records.update(group, state=Step.READY)
        return
    records.update(group, state=Step.WORKING)
    ending = session.events.filter(kind="turn_end").latest("seq").data
    said, which = ending.get("message", ""), f"Group {group.number}"
    if session.state != Session.State.FAILED:
        how = said or f"It was stopped by {ending.get('stopped_by') or 'its runtime'}."
        detail = f"{which} was cut off. {how} Go on, and it continues in its own worktree."
        raise Halt(Cause.INTERRUPTED, detail, group)
    if ending.get("layer") == "server" and "is used up" in said:
        raise Halt(Cause.BUDGET, f"{said} Go on once it is raised, or has reset.", group)
    if branch := lost_branch(group):
        raise Halt(
            Cause.MACHINE,
            f"{which} starts from the branch {branch}, which {group.run.repository} no longer has. "
            "Restore it and try again. Or, if it was merged, start the group afresh in the "
            "console: it then starts from the base branch.",
            group,
        )
    raise Halt(Cause.AGENT, f"{which} failed: {said} {ending.get('advice', '')}".strip(), group)


def lost_branch(group: RunGroup) -> str:
    """The one that its worktree could not be made from. Hosts delete a branch once it is merged."""
    session = group.session
    if session is None or session.state != Session.State.FAILED:
        return ""
    said = session.events.filter(kind="turn_end").latest("seq").data.get("message", "")
    return "".join(said.partition(NO_SUCH_REF)[2].split()[:1])


def begin_afresh(group: RunGroup) -> None:
    run, lost = group.run, lost_branch(group)
    if lost == run.branch or BRANCH_GONE in group.trouble:
        records.update(run, commit="")
    elif lost == run.base_branch:
        records.update(run, base_branch="")
    forget_session(group)


def forget_session(group: RunGroup) -> None:
    afresh = {"tries": 0, "trial": {}, "commit": "", "errand_key": "", "is_resolving": False}
    records.update(group, state=Step.WAITING, session=None, trouble="", **afresh)
    records.update(group, handoff="", handoff_data=None)
