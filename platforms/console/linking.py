"""What a member is shown of their chat accounts, and of the bots that can link one."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import QuerySet

from orgs.models import Member
from platforms import accounts, adapters, catalogue, membership
from platforms.contract import Traits
from platforms.models import Account, Connection


@dataclass
class Door:
    """A connection, as far as any member may know of it."""

    name: str
    platform: str
    title: str  # The platform's.
    bot: str
    start_url: str  # Opens a direct chat with the bot, with the code if it can. Or "".


def listening(member: Member) -> QuerySet[Connection]:
    return Connection.objects.filter(org=member.org_id, paused=False).order_by("name")


def taking_codes(member: Member) -> QuerySet[Connection]:
    return listening(member).filter(platform__in=catalogue.with_directs())


def taking_sign_ins(member: Member) -> QuerySet[Connection]:
    return listening(member).exclude(platform__in=catalogue.with_directs())


def steps(member: Member, traits: Traits) -> list[str]:
    return [step.replace("{callback}", accounts.callback(member.org)) for step in traits.steps]


def door(connection: Connection, code: str) -> Door:
    url, traits = adapters.of(connection).start_url(code), connection.traits
    return Door(connection.name, traits.name, traits.title, connection.bot_name, url)


def own_accounts(member: Member) -> QuerySet[Account]:
    return Account.objects.visible_to(member).select_related("connection")


@dataclass
class Linking:
    """For templates of the apps below this one. Nothing is looked up until it is shown."""

    member: Member

    @cached_property
    def accounts(self) -> list[Account]:
        return list(own_accounts(self.member).order_by("connection__name", "pk"))

    @cached_property
    def gets_cards(self) -> Account | None:
        return next(iter(accounts.reachable(self.member)), None)

    @cached_property
    def connections(self) -> list[Connection]:
        return list(listening(self.member))

    @cached_property
    def takes_codes(self) -> bool:
        return any(connection.traits.has_directs for connection in self.connections)

    @cached_property
    def by_sign_in(self) -> list[Connection]:
        return list(taking_sign_ins(self.member))

    @cached_property
    def unlinked(self) -> list[Connection]:
        linked = {account.connection_id for account in self.accounts}
        return [connection for connection in self.connections if connection.pk not in linked]

    @cached_property
    def why_hidden(self) -> list[str]:
        return membership.why_hidden(self.member) if self.accounts else []
