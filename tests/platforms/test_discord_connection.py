# ruff: noqa: F401, F811 (fixtures are imported by name)
"""Setting Discord up, and staying connected to its Gateway."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import discord as sdk
import pytest
import yarl

from platforms.contract import Button, Card, PlatformError, RateLimited, Target, Unreachable
from platforms.discord import gateway
from platforms.discord.client import as_json
from tests.chats import only
from tests.fakes.discord import FakeDiscord, spec
from tests.fakes.discord.fixtures import ada, adapter_for, chat, discord, fake, heard
from tests.fakes.discord.gateway import Collector
from tests.fakes.discord.world import BOTS_RIGHTS, CONTENT_INTENT, bits
from tests.product import until
from tests.programs import description


@contextmanager
def listening(fake, sink, adapter=None):
    """By default with a new adapter, as after a restart."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        before = sink.connections
        running = pool.submit((adapter or adapter_for(fake)).listen, sink, sink.cursor, stop)
        try:
            until(
                lambda: running.done() or (sink.connections > before and sink.cursor), "a session"
            )
            yield running
        finally:
            stop.set()


def texts(sink):
    kept = [delivery.payload["data"] for delivery in sink.deliveries]
    return [data["content"] for data in kept if "content" in data]


@pytest.mark.parametrize("ending", ["stopped", "asked", "closed"])
def test_a_session_is_resumed_from_what_was_stored(fake, chat, ada, ending):
    sink = Collector()
    with listening(fake, sink) as running:
        fake.say(chat, ada, "one")
        until(lambda: texts(sink), "the message")
        if ending != "stopped":
            fake.disconnect(4000 if ending == "closed" else None)
            assert isinstance(running.exception(30), Unreachable) == (ending == "closed")
    fake.say(chat, ada, "two")
    with listening(fake, sink):
        until(lambda: "two" in texts(sink), "the replay")
    assert (texts(sink), fake.starts_left) == (["one", "two"], 999)


def test_what_a_resumed_session_has_replayed_is_not_read_back(fake, discord, chat, ada):
    def read_back(since):
        fake.calls.clear()
        discord.missed(chat, [], since)
        return "list_messages" in fake.calls

    sink, later = Collector(), time.time() + 3600
    with listening(fake, sink, discord):
        assert read_back(later)
    with listening(fake, sink, discord):
        fake.say(chat, ada, "after the replay")
        until(lambda: texts(sink), "the message")
        assert (read_back(later), read_back(0)) == (False, True)
    assert read_back(later)


@pytest.mark.parametrize("how", ["forgotten", "timed out"])
def test_a_session_that_is_over_is_followed_by_a_new_one(fake, how):
    sink = Collector()
    with listening(fake, sink) as running:
        if how == "timed out":
            fake.disconnect(4009)
            running.exception(30)
    if how == "forgotten":
        fake.sessions.clear()
        with listening(fake, sink) as running:
            running.result(30)
    assert sink.cursor == ""
    with listening(fake, sink):
        assert fake.starts_left == 998


def test_no_session_is_spent_on_a_start_that_must_fail_or_on_the_last_few(fake, discord):
    flags, fake.app["flags"] = fake.app["flags"], CONTENT_INTENT
    with pytest.raises(PlatformError, match="switch on Server Members Intent"):
        discord.listen(Collector(), "", threading.Event())
    fake.app["flags"], fake.starts_left = flags, 3
    with pytest.raises(RateLimited) as limit:
        discord.listen(Collector(), "", threading.Event())
    assert (limit.value.seconds, fake.sessions) == (3600, {})


def test_a_click_is_acknowledged_by_the_listener_and_answered_later(fake, discord, ada):
    dm = discord.direct_chat(ada)
    card = discord.post(Target(dm), Card("Deploy?", buttons=(Button("Yes", "y"),)), "1")
    fake.click(dm, card.id, ada, "Yes")
    *_, delivery = fake.carry(discord, fake.take_requests())
    assert [click["is_answered"] for click in fake.clicks.values()] == [True]
    fake.skew += 600
    [click] = discord.read(delivery.payload)
    discord.answer_click(click, "*Done* at https://example.com/a_b")
    assert (click.message, click.value) == (card.id, "y")
    assert fake.told(ada) == ["*Done* at https://example.com/a_b"]


def test_a_click_that_is_replayed_too_late_to_acknowledge_still_counts(fake, discord, ada):
    sink, dm = Collector(), discord.direct_chat(ada)
    card = discord.post(Target(dm), Card("Deploy?", buttons=(Button("Yes", "y"),)), "1")
    with listening(fake, sink):
        pass
    fake.click(dm, card.id, ada, "Yes")
    fake.skew += 30
    with listening(fake, sink):
        until(lambda: any(d.key.startswith("click:") for d in sink.deliveries), "the click")
    assert [click["is_answered"] for click in fake.clicks.values()] == [False]


def test_two_connections_each_keep_to_their_own_address(fake, discord, chat):
    other, base = FakeDiscord().start(), sdk.http.Route.BASE
    try:
        second, lobby = adapter_for(other), other.add_chat("lobby", "public")
        assert [[c.id for c in each.chats()] for each in (discord, second)] == [[chat], [lobby]]
        assert [each.carry(a, []) for each, a in ((fake, discord), (other, second))] == [[], []]
    finally:
        other.close()
    assert (sdk.http.Route.BASE, fake.starts_left, other.starts_left) == (base, 999, 999)


def test_the_test_names_what_is_lacking_and_how_to_mend_it(fake, discord, chat):
    chats = discord.chats()
    assert all(check.passed for check in discord.check(chats))
    fake.app |= {"flags": CONTENT_INTENT, "interactions_endpoint_url": "https://example.com"}
    fake.overwrite(chat, fake.bot, deny="webhooks")
    failed = {check.label: check.advice for check in discord.check(chats) if not check.passed}
    assert list(failed) == [
        "Server Members Intent is on",
        "Clicks come through the Gateway",
        "The bot has its permissions in ops",
    ]
    assert failed["The bot has its permissions in ops"].startswith("Without Manage Webhooks it")
    for guild in fake.guilds:
        fake.kick(guild, fake.bot)
    assert "/oauth2/authorize?client_id=" in discord.check([])[-1].advice
    fake.credentials = {"token": "reset"}
    [check] = discord.check(chats)
    assert "the token is not valid" in check.advice


@only("discord")
def test_the_connections_page_invites_the_bot_with_just_what_it_needs(chats, team):
    page = team.browser(team.admin).get("/o/default/connections/discord").text
    for link, more in (("invite_url", ""), ("moderator_url", "manage_messages timeout")):
        url = chats.connection.bot["more"][link]
        assert url.replace("&", "&amp;") in page
        assert dict(parse_qsl(urlsplit(url).query)) == {
            "client_id": chats.fake.app["id"],
            "scope": "bot",
            "permissions": str(bits(f"view {BOTS_RIGHTS} {more}")),
        }


@only("discord")
def test_in_a_dm_with_several_agents_each_signs_its_answer(chats, team):
    team.add_agent("other")
    dm = chats.fake.dm(chats.member)
    chats.answer(chats.ask(dm, chats.member, "other, hello")[1], "Hi.")
    assert chats.texts(dm)[-1].split()[:2] == ["other", "Hi."]


@pytest.mark.parametrize("wrong", [{"nonce": "n" * 26}, {"enforce_nonse": True}, {"tts": "no"}])
def test_the_fake_refuses_what_the_description_does_not_allow(fake, discord, chat, wrong):
    description(spec.PATH)
    body = {"content": "Hi", "allowed_mentions": {"parse": []}} | wrong
    with pytest.raises(PlatformError, match="50035"):
        discord.client.api.send_message(chat, params=as_json(body))
    assert next(iter(wrong)) in fake.violations.pop()


def test_the_sdks_own_client_takes_the_fake_for_discord(fake, chat, ada, monkeypatch):
    monkeypatch.setattr(sdk.http.Route, "BASE", f"{fake.url}/api/v10")
    monkeypatch.setattr(sdk.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(fake.socket_url))

    async def hear():
        intents = sdk.Intents(guilds=True, messages=True, message_content=True)
        async with sdk.Client(intents=intents, guild_ready_timeout=0.01) as client:
            ready = client.wait_for("guild_available", timeout=60)
            message = client.wait_for("message", timeout=60)
            running = asyncio.create_task(client.start(fake.credentials["token"]))
            await ready
            fake.say(chat, ada, "@app hello")
            message = await message
        await running
        return message.author.name, message.channel.id, [user.id for user in message.mentions]

    assert asyncio.run(hear()) == ("Ada", int(chat), [int(fake.bot)])


def test_a_token_that_went_over_tls_is_not_sent_to_a_plain_socket(fake):
    client = adapter_for(fake).client
    client.origin = client.origin.replace("http:", "https:")
    with pytest.raises(PlatformError, match="not encrypted"):
        gateway.dial(client, fake.socket_url)
