"""A chat's message on its way in: which conversation it is in, who sent it, and for whom."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import timedelta
from itertools import islice

from django.db import transaction

from platforms import accounts, adapters, backfill, chats, directs, drafts, membership, notes, talks
from platforms.contract import Gone, PlatformError, RateLimited, Said, Unreachable
from platforms.models import Account, Chat
from sessions import commands, places, posts, queueing, routing, threads
from sessions.arrival import Incoming
from sessions.models import Conversation, Message, Place, Seat, Session

WORD = re.compile(r"\S+")
WATCHED_THREADS = 20
TOO_FAST = "its sender has reached this place's limit for a minute"
# By platform, for a message that an agent would hear. Called in no transaction, so it may ask the
# platform. What it returns prepares the conversation, and may say why nobody is to be woken.
doormen: dict[str, Callable[[Chat, Account, Said], Callable[[Conversation], str]]] = {}


def catch_up(chat: Chat) -> None:
    """Comes before anything newer from the chat, so that its messages are answered in order."""
    if chat.behind_since is None:
        return
    adapter = adapters.of(chat.connection)
    joined = chat.place.conversations.exclude(thread_key=None).order_by("-updated_at")
    watched = [key for key in joined.values_list("thread_key", flat=True)[:WATCHED_THREADS] if key]
    try:
        missed = adapter.missed(chat.remote_id, watched, chat.behind_since.timestamp())
    except (RateLimited, Unreachable):
        raise
    except PlatformError as error:
        missed = []  # It is gone, or its history is closed to us, which the Test button tells.
        if isinstance(error, Gone) and not chat.is_gone:
            chats.refresh_if_possible(chat)
    for said in missed:
        take(chats.with_owner(chat), said)
    Chat.objects.filter(pk=chat.pk, behind_since=chat.behind_since).update(behind_since=None)
    chat.behind_since = None


def take(chat: Chat, said: Said) -> None:
    """A message that concerns no agent leaves no trace, so a twin of it is still looked at."""
    if backfill.known(chat, said.chat).filter(remote_id=said.id).exists():
        return
    if accounts.CODE.search(said.text) or chat.is_direct:
        if directs.settle(chat, said):
            return
    elif said.mentions_bot:
        seat_default(chat, said)
    seats = list(places.seats_in(chat.place))
    said = with_mention(chat, said, seats)
    conversation = talks.find(chat, said)
    is_called = is_call(chat, said, seats)
    # Without history, all that an agent can be told of earlier talk is what we kept.
    is_judged = bool(seats) and chat.place.is_gated and not said.sender.is_bot
    is_kept = conversation or is_judged or (seats and not chat.connection.traits.has_history)
    if not (is_called or is_kept):
        return
    account = accounts.meet(chat.connection, said.sender)
    if not seats:
        notes.explain(chat, said, account, "No agent is enabled here." if is_called else "")
        return
    # Each alert of a storm may be the one that matters, and an editor has named its sender.
    is_alert = said.sender.is_bot and any(seat.listens_to(bot_names(said)) for seat in seats)
    is_fast = not is_alert and is_too_fast(chat, account, said)
    # Anyone can enter an external chat, and must not be able to fill our disk with files.
    is_known = chat.place.kind != Place.Kind.EXTERNAL or account.person or said.sender.is_bot
    is_welcome = not is_fast and (is_known or any(seat.open_to_all for seat in seats))
    incoming = threads.consult(chat.place, conversation, as_incoming(chat, said, account))
    is_wanted = is_called or (conversation and conversation.joined)
    is_heard = is_welcome and (incoming.steer.agent or (is_wanted and not incoming.steer.stops))
    # What is stored now is not fetched again when an agent is called to it later.
    needs_files = is_heard or (is_judged and is_known and not is_fast)
    earlier = backfill.fetch(chat, said, conversation) if is_heard or is_judged else []
    attached = backfill.fetch_files(chat, [*earlier, said] if needs_files else [])
    doorman = doormen.get(chat.connection.platform) if is_heard else None
    admit = doorman(chat, account, said) if doorman else lambda conversation: ""
    with transaction.atomic():
        if not backfill.known(chat, said.chat).filter(remote_id=said.id).exists():
            conversation = talks.go_on(chat, said, account, conversation)
            backfill.store(chat, conversation, earlier, attached)
            text, files = backfill.with_files(said, attached, conversation)
            held_back = TOO_FAST * is_fast or admit(conversation)
            incoming = replace(incoming, text=text, stored_files=files, held_back=held_back)
            store(chat, said, account, conversation, incoming)
    if is_heard:
        drafts.begin(chat.place)


def seat_default(chat: Chat, said: Said) -> None:
    """The first time that a member calls the bot here, if the agent works in such places."""
    agent = chat.connection.default_agent
    if chat.is_arranged or agent is None or chat.place.kind not in agent.places:
        return
    if accounts.meet(chat.connection, said.sender).person:
        with transaction.atomic():
            Seat.objects.get_or_create({"is_default": True}, place=chat.place, agent=agent)
            Chat.objects.filter(pk=chat.pk).update(is_arranged=True)


def with_mention(chat: Chat, said: Said, seats: list[Seat]) -> Said:
    """“@bot reviewer, look” is for that agent, and so is “hey @bot reviewer”."""
    names = {seat.agent.name.lower() for seat in seats}
    if names.isdisjoint(routing.mentions(said.text)):
        most = 3 if said.mentions_bot else int(chat.is_direct)
        for word in islice(WORD.finditer(said.text), most):
            if word[0].rstrip(",:").lower() in names:
                return replace(
                    said, text=f"{said.text[: word.start()]}@{said.text[word.start() :]}"
                )
        if (name := said.after_mention.rstrip(",:").lower()) in names:
            return replace(said, text=f"@{name} {said.text}")
    return said


def bot_names(said: Said) -> tuple[str, ...]:
    """People leave out the tag that some platforms put after a bot's name."""
    sender = said.sender
    return (sender.id, sender.name, sender.name.removesuffix("[bot]")) if sender.is_bot else ()


def is_call(chat: Chat, said: Said, seats: list[Seat]) -> bool:
    if said.mentions_bot or chat.is_direct:
        return True
    named = routing.mentions(said.text)
    sender = bot_names(said)
    return any(seat.agent.name.lower() in named or seat.listens_to(sender) for seat in seats)


def is_too_fast(chat: Chat, account: Account, said: Said) -> bool:
    """By when they were sent, so that what piled up while we were down is all answered."""
    recent = account.said.filter(woke=True, sent_at__gt=said.moment - timedelta(minutes=1))
    is_limited = chat.place.kind != Place.Kind.DIRECT
    return is_limited and recent.filter(chat_id=said.chat).count() >= chat.wakes_a_minute


def as_incoming(chat: Chat, said: Said, account: Account) -> Incoming:
    """Without its files."""
    answered = talks.replied_to(chat, said)
    is_to_another = bool(answered and answered.sender_id not in (None, account.pk))
    return Incoming(
        backfill.author(account, said),
        posts.fit(said.text).encode(errors="replace").decode(),
        is_remote=True,
        bot_names=bot_names(said),
        calls_bot=said.mentions_bot or chat.is_direct,
        mentions_people=said.mentions_others or (is_to_another and not routing.command(said.text)),
    )


def store(
    chat: Chat, said: Said, account: Account, conversation: Conversation, incoming: Incoming
) -> None:
    is_open = chat.is_world_readable and chat.connection.traits.readers_write
    if account.person and not (chat.is_direct or is_open):
        membership.note_presence(chat.place, account.person, said.moment)
    if is_staff_stepping_in(chat, said, account, conversation):
        commands.pause(conversation, str(account))
    message = threads.receive(chat.place.org, conversation, incoming)
    backfill.tie(chat, said, account, message)
    if message.woke:
        tell_of_delay(message)
    elif not (message.command or said.sender.is_bot or incoming.steer.stops):
        tell_why_not(chat, said, account, message, incoming.steer.aside)


def is_staff_stepping_in(chat: Chat, said: Said, account: Account, talk: Conversation) -> bool:
    """A member answers an outsider in a group. Speaking to an agent there is not that."""
    is_staff = account.person and account.person.may_act and chat.place.kind == Place.Kind.EXTERNAL
    if not (is_staff and said.replies_to and talk.joined) or said.mentions_bot:
        return False
    outsiders = talk.messages.filter(kind=Message.Kind.GUEST)
    if talk.created_by_id:  # A member began it, so only a reply to the outsider counts.
        outsiders = outsiders.filter(remotes__remote_id=said.replies_to)
    return not commands.is_for_agents(chat.place, said.text) and outsiders.exists()


def tell_of_delay(message: Message) -> None:
    """Once for each turn that will not start by itself soon."""
    woken = [decision["session"] for decision in message.routing if decision["woken"]]
    for session in Session.objects.filter(pk__in=woken, state=Session.State.QUEUED):
        agent, turn = session.agent, session.turns.latest("number")
        if (agent.paused or agent.evicted or not session.host.online) and len(turn.inbox) == 1:
            text, detail = f"{agent.name} will answer once it can.", queueing.why_queued(session)
            posts.enqueue(session.conversation, Message.Kind.NOTICE, text, detail=detail)


def tell_why_not(
    chat: Chat, said: Said, account: Account, message: Message, moderators: Collection[str]
) -> None:
    if message.conversation.halted == Conversation.Halt.PAUSED:
        return
    is_called = said.mentions_bot or chat.is_direct
    if refused := next((d for d in message.routing if d.get("is_refusal")), None):
        is_called = is_called or refused["agent"].lower() in routing.mentions(said.text)
        why = f"{refused['agent']} cannot answer: {refused['why']}."
        notes.explain(chat, said, account, why, is_asked=is_called or refused["why"] == TOO_FAST)
    elif is_called:
        seated = (seat.agent.name for seat in places.seats_in(chat.place))
        names = ", ".join(name for name in seated if name.lower() not in moderators)
        notes.explain(chat, said, account, f"Name an agent first: {names}.")
