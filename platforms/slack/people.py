"""Who is who in a workspace, remembered for a while to stay within Slack's rate limits."""

import time
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from threading import Lock

from platforms.contract import Gone, Person
from platforms.slack.client import Client, Json, next_cursor

MAX_ACCOUNTS = 5_000
KEPT_SECONDS = 900
MAX_SINGLE_LOOKUPS = 20  # For more people than this, listing the whole workspace is cheaper.


@dataclass(frozen=True)
class Account:
    person: Person
    is_outsider: bool = False
    seen_at: float = field(default_factory=time.monotonic)


@dataclass
class Census:
    """A reading of the whole list. One that a rate limit cuts short goes on where it stopped."""

    outsiders: set[str] = field(default_factory=set)
    cursor: str | None = None
    done_at: float | None = None


class People:
    def __init__(self, client: Client, share: Callable[[Json], None] = lambda note: None) -> None:
        self.client, self.share = client, share
        self.accounts: OrderedDict[str, Account] = OrderedDict()
        self.census = Census()
        self.lock, self.census_lock = Lock(), Lock()

    def known(self, id: str) -> Account | None:
        account = self.accounts.get(id)
        return account if account and time.monotonic() - account.seen_at < KEPT_SECONDS else None

    def person(self, id: str) -> Person:
        return (self.known(id) or self.look_up(id)).person

    def look_up(self, id: str) -> Account:
        try:
            if id.startswith("B"):
                name = self.client.bots_info(bot=id)["bot"].get("name")
                return self.keep(Account(Person(id, name or id, is_bot=True)))
            return self.keep(account_of(self.client.users_info(user=id)["user"]))
        except Gone:
            return self.keep(Account(Person(id, id, id.startswith("B")), is_outsider=True))

    def keep(self, account: Account) -> Account:
        """Other processes must not go on taking a guest for a member."""
        if account.is_outsider != self.was_outsider(account.person.id):
            self.share({"person": account.person.id, "is_outsider": account.is_outsider})
        return self.remember(account)

    def hear(self, id: str, is_outsider: bool) -> None:
        with self.lock:
            self.accounts.pop(id, None)
            (self.census.outsiders.add if is_outsider else self.census.outsiders.discard)(id)

    def remember(self, account: Account) -> Account:
        id = account.person.id
        with self.lock:
            self.accounts[id] = account
            self.accounts.move_to_end(id)
            if len(self.accounts) > MAX_ACCOUNTS:
                self.accounts.popitem(last=False)
            if account.is_outsider:
                self.census.outsiders.add(id)
            else:
                self.census.outsiders.discard(id)
        return account

    def was_outsider(self, id: str) -> bool:
        return id in self.census.outsiders

    def any_outsider(self, ids: Collection[str]) -> bool:
        if sum(self.known(id) is None for id in ids) > MAX_SINGLE_LOOKUPS:
            return not self.outsiders(KEPT_SECONDS).isdisjoint(ids)
        return any((self.known(id) or self.look_up(id)).is_outsider for id in ids)

    def outsiders(self, max_age: float) -> set[str]:
        with self.census_lock:
            census = self.census
            if census.done_at is not None and time.monotonic() - census.done_at >= max_age:
                census.done_at = None
            while census.done_at is None:
                answer = self.client.users_list(cursor=census.cursor, limit=999)
                for user in answer["members"]:
                    self.remember(account_of(user))
                census.cursor = next_cursor(answer)
                census.done_at = None if census.cursor else time.monotonic()
        with self.lock:
            return set(census.outsiders)


def account_of(user: Json) -> Account:
    profile, id = user.get("profile") or {}, user["id"]
    name = profile.get("display_name") or profile.get("real_name") or user.get("real_name")
    is_bot = bool(user.get("is_bot")) or id == "USLACKBOT"
    is_guest = any(map(user.get, ("is_restricted", "is_ultra_restricted", "is_stranger")))
    person = Person(id, name or user.get("name") or id, is_bot)
    return Account(person, is_guest and not user.get("deleted"))
