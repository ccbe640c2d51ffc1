from platforms.models.cards import DirectCard, RefusedPost
from platforms.models.chats import (
    Account,
    Chat,
    Connection,
    Draft,
    Inbound,
    LinkCode,
    Note,
    RemoteMessage,
    Unfollowed,
)
from platforms.models.rooms import Guest
from platforms.models.support import Handoff, HeldReply, Mute

__all__ = [
    "Account",
    "Chat",
    "Connection",
    "DirectCard",
    "Draft",
    "Guest",
    "Handoff",
    "HeldReply",
    "Inbound",
    "LinkCode",
    "Mute",
    "Note",
    "RefusedPost",
    "RemoteMessage",
    "Unfollowed",
]
