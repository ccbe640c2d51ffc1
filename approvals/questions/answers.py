"""What a person can do with a question: answer it, take the matter on, or decline."""

from collections.abc import Iterator
from contextlib import contextmanager

from approvals import seams
from approvals.models import Asked, Question
from approvals.questions import contacts, rounds
from core.errors import Conflict, Forbidden, Invalid, get_or_refuse
from orgs import audit
from orgs.models import Member
from sessions import prompts
from sessions.models import Place
from sessions.models.talk import without_address
from sessions.transcript import Transcript

MAX_ANSWER_CHARS = 10_000
ANSWER, ON_IT, NOT_ME = "answer", "on_it", "not_me"


def access_question(member: Member, question_id: str) -> Question:
    rows = Question.objects.visible_to(member).select_related("agent", "answered_by")
    return get_or_refuse(rows, pk=question_id)


def may_answer(member: Member, question: Question) -> bool:
    is_asked = Question.objects.put_to(member).filter(pk=question.pk).exists()
    able = contacts.able if question.link else contacts.everyone
    return is_asked and able(question.agent).filter(pk=member.pk).exists()


def reply(member: Member, question_id: str, choice: str, text: str = "", via: str = "") -> Question:
    """`via` names the chat platform that it came from, if any."""
    question, text = access_question(member, question_id), text.strip()
    with replying(member, question) as transcript:
        check_reply(choice, text)
        if question.link and choice != NOT_ME:
            raise Invalid(f"This takes no answer. Do it at {question.url}", "choice")
        about = {"id": question.pk} | ({"via": via} if via else {})
        if choice == NOT_ME:
            if decline(transcript, question, member):
                audit.record(member, "question.declined", question.agent.name, **about)
        else:
            answer(transcript, question, member, prompts.masked(question.agent, text), choice)
            audit.record(member, "question.answered", question.agent.name, **about)
    return question


@contextmanager
def replying(member: Member, question: Question) -> Iterator[Transcript]:
    with rounds.locked(question) as transcript:
        if not may_answer(member, question):
            raise Forbidden(f"Only those whom {question.agent.name} has called can answer.")
        if question.state != Question.State.OPEN:
            raise Conflict(f"This question is closed. {question.outcome}.")
        yield transcript


def check_reply(choice: str, text: str) -> None:
    if choice not in (ANSWER, ON_IT, NOT_ME):
        raise Invalid(f"Choose one of: {ANSWER}, {ON_IT}, {NOT_ME}.", "choice")
    if choice == ANSWER and not text:
        raise Invalid("Write an answer.", "text")
    if len(text) > MAX_ANSWER_CHARS or "\0" in text:
        raise Invalid(f"An answer may have {MAX_ANSWER_CHARS:,} characters, and no NUL.", "text")


def answer(
    transcript: Transcript, question: Question, member: Member, text: str, choice: str
) -> None:
    question.answer, question.answered_by = text, member.user
    is_outside = transcript.session.conversation.place.kind == Place.Kind.EXTERNAL
    who = without_address(str(member.user)) if is_outside else member.user.email
    opening = f"{who} is on it." if choice == ON_IT else f"{who} answered:"
    rounds.close(transcript, question, Question.State.ANSWERED, f"{opening}\n\n{text}".strip())


def decline(transcript: Transcript, question: Question, member: Member) -> bool:
    theirs = question.asked.filter(member=member).exclude(state=Asked.State.DECLINED)
    if not theirs.update(state=Asked.State.DECLINED):
        return False
    seams.couriers[seams.DM].redraw(rounds.CARD, question.pk)
    rounds.pass_over(transcript, question)
    return True
