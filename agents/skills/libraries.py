"""Adding, changing and removing libraries."""

import re
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents import machines, named, placement, repositories
from agents.models import Machine, Repository
from agents.skills import bundled, kits, sync
from agents.skills.models import EDIT, SEE, Library
from core.errors import Invalid, get_or_refuse
from orgs import audit, grants, hints, secrets
from orgs.access import check_may_act
from orgs.grants import Holders
from orgs.models import Group, Member

PERMISSIONS = {"see": SEE, "edit": EDIT}
SOURCE = {"repository", "machine", "branch", "folder"}
ONLY_FOR_GIT = {*SOURCE, "token", "sync_minutes"}
# A folder's page on GitHub or GitLab, which is what people have at hand.
FOLDER_PAGE = re.compile(
    r"(?P<url>https://[^/]+/[^/]+/.+?)(/-)?/tree/(?P<branch>[^/]+)(/(?P<folder>.+?))?/?"
)


def access_library(member: Member, name: str) -> Library:
    library: Library = get_or_refuse(Library.objects.visible_to(member), name=name)
    return library


def manage_library(member: Member, name: str) -> Library:
    library = access_library(member, name)
    named.check_manages(member, library)
    return library


@transaction.atomic
def create_library(member: Member, values: dict[str, Any]) -> Library:
    check_may_act(member, "add a skill library")
    kind = values.pop("kind", None) or ("git" if values.get("repository") else "console")
    library = Library(org=member.org, created_by=member.user, kind=kind)
    values.setdefault("see", Holders(groups=[Group.EVERYONE]))
    editors = Holders.model_validate(values.get("edit", {}))
    values["edit"] = Holders(people=[member.user.email, *editors.people], groups=editors.groups)
    if kind == Library.Kind.GIT and not values.get("repository"):
        raise Invalid("Give a repository's name or URL.", "repository")
    if kind == Library.Kind.GIT and not values.get("machine"):
        values["machine"] = default_machine(member).name
    store(member, library, values)
    if kind == Library.Kind.BUNDLED:
        bundled.publish(library)
    return library


@transaction.atomic
def access_or_add_bundled(member: Member) -> Library:
    """Every agent may come to rely on it, so it is the admins' and not its first user's."""
    if not bundled.is_on_offer(member.org_id):
        visible = Library.objects.visible_to(member).filter(kind=Library.Kind.BUNDLED)
        return access_library(member, found.name if (found := visible.first()) else "")
    is_taken = Library.objects.filter(org=member.org_id, name__iexact=bundled.NAME, removed_at=None)
    name = f"{bundled.NAME}-bundled" if is_taken else bundled.NAME
    library = Library(org=member.org, kind=Library.Kind.BUNDLED)
    bundled.publish(store(member, library, {"name": name, "see": Holders(groups=[Group.EVERYONE])}))
    return library


def default_machine(member: Member) -> Machine:
    usable = Machine.objects.usable_by(member).order_by("-is_local", "created_at")
    machine: Machine | None = usable.first()
    if machine is None:
        raise Invalid("A machine fetches it, and you may use none. Add your own.", "machine")
    return machine


@transaction.atomic
def update_library(member: Member, library: Library, values: dict[str, Any]) -> Library:
    named.check_manages(member, library)
    named.lock(library)
    return store(member, library, values)


def store(member: Member, library: Library, values: dict[str, Any]) -> Library:
    if library.kind != Library.Kind.GIT and (stray := sorted(ONLY_FOR_GIT & values.keys())):
        raise Invalid("Only a library from a Git repository has this.", stray[0])
    access = {part: values.pop(part) for part in PERMISSIONS.keys() & values.keys()}
    has_token = bool(values.get("token"))
    changes = audit.assign(library, with_rows(member, library, values))
    is_placed = changes.keys() & SOURCE or (
        "machine" in values and not sync.is_allowed_there(library)
    )
    if is_placed:
        assert library.repository and library.machine
        # Another branch or folder shows its readers more of the repository.
        placement.check_may_use(member, library.machine)
        placement.check_may_bring(member, library.repository, library.machine)
        library.commit, library.placed_by = "", member.user
    named.save(member, library, changes)
    for part, holders in access.items():
        wanted = Holders.model_validate(holders)
        if change := grants.assign(member, PERMISSIONS[part], library, wanted, part):
            audit.record(member, "library.access_changed", library.name, **{part: change})
    if is_placed or has_token or "sync_minutes" in changes:
        sync.restart(library)
    if "name" in changes:
        kits.refresh_users(library)
    return library


def with_rows(member: Member, library: Library, values: dict[str, Any]) -> dict[str, Any]:
    if "folder" in values:
        values["folder"] = values["folder"].strip().removeprefix("./").strip("/")
    if "machine" in values:
        values["machine"] = machines.access_machine(member, values["machine"])
    given, present = values.pop("repository", None), library.repository
    token = values.pop("token", "")
    secret = {"credential_kind": Repository.Credential.TOKEN, "credential": token}
    try:
        if present and not present.removed_at and given in (None, present.name):
            if token:
                repositories.update_repository(member, present, secret)
        elif given is not None:
            if page := FOLDER_PAGE.fullmatch(given):
                given = page["url"]
                values |= {
                    name: values.get(name) or page[name] or "" for name in ("branch", "folder")
                }
            values["repository"] = (
                repositories.create_repository(member, {"url": given} | secret)
                if token
                else repositories.find_or_add(member, given)
            )
    except Invalid as refusal:
        field = "token" if "credential" in (refusal.field or "") else "repository"
        raise Invalid(str(refusal), field) from None
    return values


def access_of(library: Library) -> dict[str, Holders]:
    given = grants.listed(Library, [library.pk])
    return {part: given[library.pk, permission] for part, permission in PERMISSIONS.items()}


@transaction.atomic
def replace_hook_secret(member: Member, library: Library) -> str:
    named.check_manages(member, library)
    sync.check_is_git(library)
    secret = secrets.new_token("ach")
    library.sealed_secrets = secrets.seal({sync.HOOK_SECRET: secret})
    library.save(update_fields=["sealed_secrets"])
    audit.record(member, "library.webhook_replaced", library.name)
    hints.changed(library.org_id, "library")
    return secret


@transaction.atomic
def remove_hook_secret(member: Member, library: Library) -> None:
    named.check_manages(member, library)
    if Library.objects.filter(pk=library.pk).exclude(sealed_secrets="").update(sealed_secrets=""):
        audit.record(member, "library.webhook_removed", library.name)


@transaction.atomic
def remove_library(member: Member, library: Library) -> None:
    """Its files go. Sessions still say which of its versions they had."""
    named.check_manages(member, library)
    named.lock(library)
    library.removed_at, library.sync_key, library.sync_due = timezone.now(), "", None
    library.save()
    kits.refresh_users(library)
    for version in library.versions.only("archive", "library"):
        transaction.on_commit(partial(version.archive.delete, save=False))
    for rows in (library.enabled, library.cases, library.tunings):
        rows.all().delete()
    named.remove(member, library)
