"""A Slack workspace with our app installed. Fields that start with "_" never leave the fake."""

import functools
import itertools
import re
import secrets
import time
from urllib.parse import quote

from tests.fakes.slack import rules
from tests.fakes.slack.transport import Transport
from tests.fakes.slack.web_api import family, public

SCOPES = (
    "app_mentions:read assistant:write channels:history channels:read chat:write "
    "chat:write.customize files:read files:write groups:history groups:read im:history im:read "
    "im:write mpim:history mpim:read reactions:write users:read"
)
MENTION = re.compile(r"(@app\b|@\[\w+\])")


def locked(method):
    @functools.wraps(method)
    def run(self, *args, **kwargs):
        with self.lock:
            return method(self, *args, **kwargs)

    return run


class FakeSlack(Transport):
    def __init__(self):
        super().__init__()
        self.scopes = set(SCOPES.split())
        self.allows_agents = True  # Whether `agents.sessions.setStatus` works.
        self.page_size = 3
        self.calls = []  # The names of the methods called.
        self.users, self.bots, self.chats, self.files = {}, {}, {}, {}
        self.clicks, self.whispers, self.blocked = {}, {}, set()
        self.planned, self.spent, self.no_posts_until = {}, {}, 0
        self.numbers, self.microseconds = itertools.count(1), 0
        self.bot = self.add_person("agents", is_bot=True)
        self.bot_id = self.add_bot("agents")

    def new_id(self, letter):
        return f"{letter}{next(self.numbers):08}"

    def next_ts(self):
        self.microseconds = max(self.microseconds + 1, time.time_ns() // 1000 + 1)
        return "{}.{:06}".format(*divmod(self.microseconds, 10**6))

    @locked
    def fail(self, method, error, after=0):
        """One call fails, once `after` others have passed. "ratelimited" asks for 7 s."""
        self.planned.setdefault(method, []).extend([None] * after + [error])

    @locked
    def forget_rates(self):
        """For a run that says in minutes what a team would in a week."""
        self.spent.clear()
        for chat in self.chats.values():
            chat.pop("_busy_until", None)

    # People

    @locked
    def add_person(self, name, **flags):
        id, profile = self.new_id("U"), {"display_name": name, "real_name": name}
        user = {"id": id, "team_id": self.team, "name": name.lower(), "profile": profile}
        self.users[id] = user | {"deleted": False, "is_bot": False, **flags}
        return id

    def add_guest(self, name, single_channel=False):
        return self.add_person(name, is_restricted=True, is_ultra_restricted=single_channel)

    @locked
    def add_bot(self, name):
        id = self.new_id("B")
        self.bots[id] = {"id": id, "name": name, "app_id": self.new_id("A")}
        return id

    @locked
    def change_person(self, person, **fields):
        self.users[person] |= fields
        self.emit({"type": "user_change", "user": self.users[person]})

    @locked
    def deactivate(self, person):
        self.block(person)
        for chat in self.chats:
            self.leave(chat, person, silently=True)
        self.change_person(person, deleted=True)

    def block(self, person):
        self.blocked.add(person)

    # Chats

    def new_chat(self, letter, members, **fields):
        id, inner = self.new_id(letter), {"_members": members, "_messages": {}, "_statuses": {}}
        self.chats[id] = {"id": id, "is_archived": False, **fields, **inner}
        return id

    @locked
    def add_chat(self, name, kind, *people):
        """Also of the kind "mpim"."""
        sharing = dict.fromkeys(("is_shared", "is_ext_shared"), kind == "external")
        flags = {"is_private": kind in ("private", "mpim"), "is_mpim": kind == "mpim", **sharing}
        chat = self.new_chat("C", list(people), name=name, **flags)
        self.join(chat, self.bot)
        return chat

    @locked
    def dm(self, person):
        existing = [id for id, chat in self.chats.items() if chat.get("user") == person]
        if existing:
            return existing[0]
        return self.new_chat("D", [person, self.bot], is_im=True, user=person)

    @locked
    def join(self, chat, person):
        if person not in self.chats[chat]["_members"]:
            self.chats[chat]["_members"].append(person)
        self.emit_in(chat, {"type": "member_joined_channel", "user": person})
        self.add_message(chat, {"subtype": "channel_join", "user": person, "text": "has joined"})

    @locked
    def leave(self, chat, person, *, silently=False):
        members = self.chats[chat]["_members"]
        members[:] = [member for member in members if member != person]
        if person == self.bot and not silently:
            self.emit({"type": self.event_name(chat, "left"), "channel": chat})
        elif not silently:
            self.emit_in(chat, {"type": "member_left_channel", "user": person})

    def event_name(self, chat, what):
        return f"{'group' if self.chats[chat]['is_private'] else 'channel'}_{what}"

    @locked
    def convert(self, chat, kind):
        """To "private" or "public"."""
        self.chats[chat]["is_private"] = kind == "private"
        note = {"subtype": f"channel_convert_to_{kind}", "text": f"made this channel *{kind}*."}
        self.add_message(chat, note | {"user": self.chats[chat]["_members"][0]})

    @locked
    def share(self, chat, *, pending=False):
        if pending:
            self.chats[chat] |= {"is_pending_ext_shared": True, "pending_shared": ["T0OTHER"]}
        else:
            self.chats[chat] |= {"is_shared": True, "is_ext_shared": True}
            self.emit_in(chat, {"type": "channel_shared", "connected_team_id": "T0OTHER"})

    @locked
    def rename(self, chat, name):
        self.chats[chat]["name"] = name
        self.emit({"type": self.event_name(chat, "rename"), "channel": {"id": chat, "name": name}})

    @locked
    def archive(self, chat):
        self.chats[chat]["is_archived"] = True
        self.emit({"type": self.event_name(chat, "archive"), "channel": chat})

    @locked
    def change_id(self, chat):
        new = self.new_id("C")
        self.chats[new] = self.chats.pop(chat) | {"id": new}
        self.emit({"type": "channel_id_changed", "old_channel_id": chat, "new_channel_id": new})
        return new

    # Messages

    def emit_in(self, chat, event):
        if self.bot in self.chats[chat]["_members"]:
            self.emit(event | {"channel": chat})

    def emit_message(self, chat, message):
        kind = family(self.chats[chat]).removesuffix("s")
        self.emit_in(chat, {"type": "message", "channel_type": kind} | message)

    @locked
    def add_message(self, chat, message, under=None):
        """Any message, in Slack's own fields. One under a deleted message goes to the channel."""
        messages, ts = self.chats[chat]["_messages"], self.next_ts()
        message |= {"type": "message", "ts": ts, "_reactions": set()}
        message["_versions"] = [message.get("blocks", [])]
        if under in messages:
            root = messages.get(messages[under].get("thread_ts"), messages[under])
            root |= {"thread_ts": root["ts"], "latest_reply": ts}
            root["reply_count"] = root.get("reply_count", 0) + 1
            message["thread_ts"] = root["ts"]
        messages[ts] = message
        self.emit_message(chat, message)
        if f"<@{self.bot}>" in message.get("text", "") and not self.chats[chat].get("is_im"):
            twin = {name: value for name, value in message.items() if name != "subtype"}
            self.emit_in(chat, twin | {"type": "app_mention"})
        return ts

    @locked
    def remove_message(self, chat, message):
        del self.chats[chat]["_messages"][message]
        self.emit_message(chat, {"subtype": "message_deleted", "deleted_ts": message})

    def add_file(self, name, data, size):
        id = self.new_id("F")
        url = f"{self.url}/files-pri/{id}/{quote(name, safe='')}"
        self.files[id] = {"id": id, "name": name, "size": size, "url_private": url, "_data": data}
        return self.files[id]

    @locked
    def say(self, chat, person, text, *, under=None, files=None):
        spans, marked = [], ""
        for piece in filter(None, MENTION.split(text)):
            user = MENTION.fullmatch(piece) and (self.bot if piece == "@app" else piece[2:-1])
            spans += [
                {"type": "user", "user_id": user} if user else {"type": "text", "text": piece}
            ]
            marked += f"<@{user}>" if user else rules.escape(piece)
        if person in self.bots:
            message = {"subtype": "bot_message", "bot_id": person, "text": ""}
            message["attachments"] = [{"color": "danger", "text": marked}]
        else:
            section = {"type": "rich_text_section", "elements": spans}
            blocks = [{"type": "rich_text", "elements": [section]}] if spans else []
            message = {"user": person, "team": self.team, "text": marked, "blocks": blocks}
        if files:
            attached = [self.add_file(name, data, len(data)) for name, data in files.items()]
            message |= {"subtype": "file_share", "files": attached}
        return self.add_message(chat, message, under)

    @locked
    def click(self, chat, message, person, label):
        post = self.chats[chat]["_messages"][message]
        parts = [part for blocks in post["_versions"] for part in rules.walk(blocks)]
        *_, button = (p for p in parts if p["type"] == "button" and p["text"]["text"] == label)
        self.clicks[id := secrets.token_hex(8)] = {"person": person, "at": self.now(), "uses": 0}
        self.deliver(
            {
                "type": "block_actions",
                "trigger_id": id,
                "team": {"id": self.team},
                "user": {"id": person, "username": self.users[person]["name"]},
                "channel": {"id": chat},
                "container": {"type": "message", "message_ts": message, "channel_id": chat},
                "message": public(post),
                "response_url": f"{self.url}/actions/{id}",
                "actions": [button | {"action_ts": self.next_ts()}],
            }
        )

    @locked
    def press_stop(self, chat, thread, person):
        """Slack's own button, shown while the thread's status is "processing"."""
        self.emit_in(chat, {"type": "agent_session_stopped", "thread_ts": thread, "user": person})

    @locked
    def messages(self, chat):
        posts = self.chats[chat]["_messages"].values()
        return [
            rules.shown(post, self.files) for post in posts if post.get("bot_id") == self.bot_id
        ]

    @locked
    def told(self, person):
        return list(self.whispers.get(person, []))

    @locked
    def is_working(self, chat):
        has_reaction = any(post["_reactions"] for post in self.chats[chat]["_messages"].values())
        return has_reaction or "processing" in self.chats[chat]["_statuses"].values()
