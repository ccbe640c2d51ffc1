"""Posts an outbox row to a chat, piece by piece. Another attempt goes on where the last stopped."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.db import transaction

from core.files.storage import Outage
from core.lanes import Setback
from core.markdown import escaped
from orgs import hints
from orgs.models import Organisation
from platforms import adapters, chats, drafts, notes, progress, splitting, voice
from platforms.contract import (
    Adapter,
    PlatformError,
    Posted,
    RateLimited,
    Target,
    Text,
    Unreachable,
)
from platforms.models import Chat, RemoteMessage
from sessions import places, posts, threads
from sessions.models import Conversation, File, Message, Outgoing, Place, Session

# For rows that are not messages, by their kind.
errands: dict[str, Callable[[Adapter, Chat, Outgoing], None]] = {
    notes.KIND: notes.deliver,
    drafts.SHOW: drafts.show,
    drafts.CLEAR: drafts.clear,
}


def deliver(row: Outgoing) -> None:
    chat = Chat.objects.filter(place__key=row.address).select_related("connection", "place").first()
    if chat is None:
        raise Setback("Its place is no longer connected.", retry=False)
    if chat.connection.paused:
        raise Setback("The connection is paused.", retry=True, wait=60)
    adapter = adapters.of(chat.connection)
    with adapters.setbacks():
        if errand := errands.get(row.content["kind"]):
            errand(adapter, chat, row)
        else:
            check_audience(chat, row)
            row.refresh_from_db(fields=["conversation"])  # The check may have found an upgrade.
            Post(adapter, chat, row).send()


def check_audience(chat: Chat, row: Outgoing) -> None:
    """What was written for some readers is not posted to more."""
    assert row.conversation
    if chat.is_direct and not chats.is_partners(chat):
        raise void(row, "The account there is no longer linked to the same person.")
    now = chats.current(chat.connection, chat.remote_id)
    if now is None:
        raise PlatformError(f"The bot is no longer in {chat.place}.")
    era = row.content.get("era", row.conversation.era)
    chat.place, chat.remote_id = now.place, now.remote_id
    if era == now.place.era or now.place.kind not in places.OPEN_KINDS:
        return
    is_awaited = not row.conversation.is_unposted
    if row.content["kind"] == Message.Kind.NOTICE and is_awaited:
        row.content |= {"detail": "", "session": None}
        return
    if is_awaited and not row.content.get("new_thread"):
        text = "An answer was not posted, since others can now read along. Ask again if they may."
        posts.enqueue(row.conversation, Message.Kind.NOTICE, text)
    raise void(row, f"{now.place} has turned {now.place.kind} since this was asked.")


def void(row: Outgoing, reason: str) -> PlatformError:
    """No retry could send it, so it is not among the connection's failures."""
    row.progress = {"is_void": True}
    row.save(update_fields=["progress"])
    return PlatformError(reason)


class Post:
    """`row.progress` holds the pieces, the ids of those posted, and the step that is under way."""

    def __init__(self, adapter: Adapter, chat: Chat, row: Outgoing) -> None:
        assert row.conversation
        self.adapter, self.chat, self.row, self.conversation = adapter, chat, row, row.conversation
        self.session = Session.objects.filter(pk=row.content.get("session")).first()
        self.text = self.compose()
        self.text = replace(self.text, tone="aside") if self.is_aside() else self.text
        self.opens_thread = row.content.get("new_thread") or self.conversation.is_unposted
        if not row.progress:
            size = chat.connection.traits.piece_size
            pieces = list(splitting.split(self.text.markdown, size, adapter.measure))
            row.progress = {"pieces": pieces, "posted": [], "uploaded": 0, "trying": None}
        self.progress: dict[str, Any] = row.progress

    def compose(self) -> Text:
        content, session, place = self.row.content, self.session, self.chat.place
        is_inside = place.kind != Place.Kind.EXTERNAL
        if content["kind"] == Message.Kind.PERSON:
            return Text(f"**{escaped(content['author'])}**, from the console:\n\n{self.words()}")
        markdown = splitting.closed(self.words())
        if content["kind"] == Message.Kind.NOTICE:
            markdown = escaped(f"{content['text']} {content.get('detail', '') * is_inside}".strip())
        # This place's readers may not open a session from elsewhere, or one under a hold.
        if session and is_inside and not (content.get("new_thread") or self.conversation.is_closed):
            url = place.org.public_url("session", session.pk)
            markdown += f"\n\n[Open the session]({url})"
        if session and content["kind"] == Message.Kind.AGENT:
            return voice.as_agent(self.chat, session.agent, markdown)
        is_failure = content["kind"] == Message.Kind.NOTICE and "session" in content
        return Text(markdown, tone="failure" if is_failure else "answer")

    def words(self) -> str:
        """Files that the platform cannot take are named instead."""
        text, files = str(self.row.content["text"]), self.row.content.get("files")
        if not files or self.chat.connection.traits.has_files:
            return text
        names = escaped(", ".join(file["name"] for file in files))
        return f"{splitting.closed(text)}\n\nFiles that cannot be attached here: {names}".lstrip()

    def is_aside(self) -> bool:
        is_remark = self.row.content["kind"] != Message.Kind.AGENT and self.text.tone == "answer"
        shows_progress = self.chat.connection.traits.shows_progress
        return shows_progress and is_remark and progress.is_busy(self.conversation)

    def target(self) -> Target:
        if not self.opens_thread:
            return voice.target(self.chat, self.conversation)
        first, thread = next(iter(self.progress["posted"]), ("", None))
        return Target(self.chat.remote_id, thread, first)

    def note(self, **values: Any) -> None:
        self.progress.update(values)
        Outgoing.objects.filter(pk=self.row.pk).update(progress=self.progress)

    def send(self) -> None:
        while (number := len(self.progress["posted"])) < len(self.progress["pieces"]):
            posted = self.post_piece(number)
            with transaction.atomic():
                self.note(
                    posted=[*self.progress["posted"], [posted.id, posted.thread]], trying=None
                )
                if posted.moved_to:
                    chats.follow(self.chat.connection, self.chat.remote_id, posted.moved_to)
                    self.chat.remote_id, self.conversation.reply_to = posted.moved_to, ""
                drafts.forget_text(self.row.content.get("turn"), posted.id)
        files = self.row.content.get("files", []) if self.chat.connection.traits.has_files else []
        for described in files[self.progress["uploaded"] :]:
            if file := File.objects.filter(pk=described["id"]).first():
                self.upload(file)
            self.note(uploaded=self.progress["uploaded"] + 1)
        self.record()

    def post_piece(self, number: int) -> Posted:
        text = replace(self.text, markdown=self.progress["pieces"][number])
        turn, mark = self.row.content.get("turn"), f"post-{self.row.pk}-{number}"
        if self.progress["trying"] == number:
            if found := self.adapter.find(self.target(), mark, self.row.created_at.timestamp()):
                return found
        elif number == 0 and (draft := drafts.finish(self.adapter, self.chat, turn, text)):
            return Posted(draft, self.conversation.thread_key)
        self.note(trying=number)
        try:
            return voice.post(self.adapter, self.target(), text, mark)
        except PlatformError as error:
            if not isinstance(error, Unreachable):
                self.note(trying=None)  # It surely was not posted.
            raise

    def upload(self, file: File) -> None:
        name = file.name.rpartition("/")[2]
        try:
            content = file.content.open("rb")
        except Outage as outage:
            raise Setback(str(outage), retry=True, wait=30) from None
        with content:
            try:
                self.adapter.upload(self.target(), name, content.read())
            except (RateLimited, Unreachable):
                raise
            except PlatformError as error:
                self.record()  # The text has arrived, and a retry goes on from this file.
                # Admins read this, and the place may be private.
                why = str(error).replace(f"{name} ", "It ")
                raise PlatformError(f"A file was refused. {why}") from None

    @transaction.atomic
    def record(self) -> None:
        if self.progress.get("recorded"):
            return
        message = threads.record_post(self.row)
        if message and self.opens_thread:
            target, talk = self.target(), message.conversation
            talk.thread_key, talk.reply_to = target.thread, target.reply_to
            talk.save(update_fields=["thread_key", "reply_to"])
        where: dict[str, Any] = {"connection": self.chat.connection, "chat_id": self.chat.remote_id}
        for remote_id, _ in self.progress["posted"]:
            RemoteMessage.objects.update_or_create(
                {"message": message}, remote_id=remote_id, **where
            )
        self.note(recorded=True, pieces=[])


def describe(row: Outgoing) -> str:
    place = Place.objects.filter(key=row.address).first()
    if place:
        hints.changed(place.org_id, "connection")
    return "" if row.content["kind"] in errands else f"Posting to {place or 'a chat'}"


def link(org: Organisation, conversation: Conversation) -> str:
    chat = Chat.objects.filter(place=conversation.place_id).select_related("connection").first()
    if chat is None:
        return ""
    target = Target(chat.remote_id, conversation.thread_key, conversation.reply_to)
    return adapters.link(chat.connection, target)
