"""Adding, changing, sharing and removing plans. Files are read before the lock is taken."""

from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from agents import machines, named, placement, repositories
from agents.skills.libraries import FOLDER_PAGE, default_machine
from core.errors import Conflict, Forbidden, Invalid, Refusal, check_fields, get_or_refuse
from orgs import audit, grants
from orgs.access import check_may_act
from orgs.grants import Holders
from orgs.models import Member
from plans import editions, sources
from plans.editions import Draft
from plans.engine.models import Files
from plans.models import EDIT, SEE, Plan

PERMISSIONS = {"see": SEE, "edit": EDIT}
SOURCE = ("repository", "machine", "branch", "folder")

# Sent with `plan` and `member`, inside the transaction. A receiver may refuse.
removing = Signal()


@dataclass
class Texts:
    files: Files
    sizes: dict[str, int] | None


def listed(member: Member) -> QuerySet[Plan]:
    rows: QuerySet[Plan] = Plan.objects.visible_to(member)
    return rows.select_related("edition", "repository", "machine", "org")


def access(member: Member, name: str) -> Plan:
    return get_or_refuse(listed(member), name=name)


def access_managed(member: Member, name: str) -> Plan:
    check_manages(member, plan := access(member, name))
    return plan


def check_manages(member: Member, plan: Plan) -> None:
    if not plan.is_managed_by(member):
        raise Forbidden(f"Only whoever added {plan.name}, or one of its editors, can change it.")


def add(member: Member, values: dict[str, Any], upload: Texts | bytes | None = None) -> Plan:
    """With no upload, it is fetched from the repository. Nobody else sees it until it is shared."""
    check_may_act(member, "add a plan")
    kind = Plan.Kind.GIT if upload is None else Plan.Kind.UPLOAD
    plan = Plan(org=member.org, created_by=member.user, kind=kind)
    if upload is None and not values.get("repository"):
        raise Invalid("Give a repository's name or URL, or the plan's files.", "repository")
    return save(member, plan, values, upload)


def change(
    member: Member, plan: Plan, values: dict[str, Any], upload: Texts | bytes | None = None
) -> Plan:
    check_manages(member, plan)
    if upload is not None and plan.kind == Plan.Kind.GIT:
        raise Conflict(f"{plan.name} is read from its repository. Push there, and refresh it.")
    return save(member, plan, values, upload)


def refresh(member: Member, plan: Plan) -> bool:
    """Whether its files, or the sizes of its target files, have changed."""
    check_manages(member, plan)
    if plan.kind != Plan.Kind.GIT:
        raise Conflict(f"{plan.name} was uploaded. Upload it again to change it.")
    before = plan.edition_id
    draft, folder = fetch(member, plan)
    source = {name: getattr(plan, name) for name in SOURCE} | {"folder": folder}
    return store(member, plan, source, {}, draft).edition_id != before


def save(member: Member, plan: Plan, values: dict[str, Any], upload: Texts | bytes | None) -> Plan:
    """A URL is registered as a repository, but not left behind if no plan comes of it."""
    began = timezone.now()
    values = with_rows(member, plan, values)
    try:
        return read_and_store(member, plan, values, upload)
    except Refusal:
        if (repository := values.get("repository")) and repository.created_at >= began:
            repositories.remove_repository(member, repository)
        raise


def read_and_store(
    member: Member, plan: Plan, values: dict[str, Any], upload: Texts | bytes | None
) -> Plan:
    holders = {
        part: Holders.model_validate(values.pop(part)) for part in PERMISSIONS.keys() & values
    }
    source = {name: values.get(name, getattr(plan, name)) for name in SOURCE}
    wanted = Plan(org=member.org, kind=plan.kind, name=values.get("name", plan.name), **source)
    check_fields(wanted)
    draft = None
    if isinstance(upload, Texts):
        draft = editions.prepare(upload.files, upload.sizes)
    elif upload is not None:
        draft, values["folder"] = sources.from_upload(upload, wanted.folder)
    elif plan.kind == Plan.Kind.GIT and any(source[name] != getattr(plan, name) for name in SOURCE):
        draft, source["folder"] = fetch(member, wanted)
        values |= source
    return store(member, plan, values, holders, draft)


def with_rows(member: Member, plan: Plan, values: dict[str, Any]) -> dict[str, Any]:
    given, is_git = values.pop("repository", None), plan.kind == Plan.Kind.GIT
    if given and (page := FOLDER_PAGE.fullmatch(given)):
        given = page["url"]
        values |= {name: values.get(name) or page[name] or "" for name in ("branch", "folder")}
    if "folder" in values:
        folder = values["folder"].strip().replace("\\", "/").removeprefix("./").strip("/")
        values["folder"] = "" if folder == "." else folder
    machine = values.pop("machine", "")
    if machine and not is_git:
        raise Invalid("Only a plan from a repository is fetched by a machine.", "machine")
    if machine:
        values["machine"] = machines.access_machine(member, machine)
    elif is_git and not plan.machine:
        values["machine"] = default_machine(member)
    present = plan.repository
    if given and not (present and not present.removed_at and present.name == given):
        values["repository"] = repositories.find_or_add(member, given)
    elif given == "" and not is_git:
        values["repository"] = None
    return values


def fetch(member: Member, plan: Plan) -> tuple[Draft, str]:
    """Only for someone who could hand the whole repository to an agent on that machine."""
    repository, machine = plan.repository, plan.machine
    assert repository and machine
    for row in (repository, machine):
        if row.removed_at:
            raise Conflict(f"The {named.kind(row)} {row.name} was removed. Choose another.")
    placement.check_may_use(member, machine)
    placement.check_may_bring(member, repository, machine)
    return sources.from_repository(repository, machine, plan.branch, plan.folder)


@transaction.atomic
def store(
    member: Member,
    plan: Plan,
    values: dict[str, Any],
    holders: dict[str, Holders],
    draft: Draft | None,
) -> Plan:
    is_new = plan._state.adding
    if not is_new:
        named.lock(plan)
        check_manages(member, plan)  # It may have been removed while its files were read.
    changes = audit.assign(plan, values)
    if draft:
        plan.read_at = timezone.now()
    named.save(member, plan, changes)
    if draft and editions.store(plan, draft):
        plan.save(update_fields=["edition"])
        editions.forget_unused(plan)
        if not is_new:
            edition = draft.edition
            audit.record(member, "plan.read", plan.name, edition=edition.commit or edition.digest)
    for part, wanted in holders.items():
        if shared := grants.assign(member, PERMISSIONS[part], plan, wanted, part):
            check_may_share(member, plan)
            audit.record(member, "plan.access_changed", plan.name, **{part: shared})
    return plan


def may_share(member: Member, plan: Plan) -> bool:
    """An editor cannot pass on what only its source's owner could let them read."""
    if plan.kind == Plan.Kind.GIT and plan.repository:
        return plan.repository.is_managed_by(member)
    return plan.created_by_id in (member.user_id, None)


def check_may_share(member: Member, plan: Plan) -> None:
    if not may_share(member, plan):
        who = "an admin, or whoever added its repository," if plan.machine else "whoever added it"
        raise Forbidden(f"Only {who} can change who sees {plan.name}.")


def access_of(plan: Plan) -> dict[str, Holders]:
    given = grants.listed(Plan, [plan.pk])
    return {part: given[plan.pk, permission] for part, permission in PERMISSIONS.items()}


@transaction.atomic
def remove(member: Member, plan: Plan) -> None:
    named.lock(plan)
    check_manages(member, plan)
    removing.send(Plan, plan=plan, member=member)
    plan.edition = None
    plan.save(update_fields=["edition"])
    editions.forget_unused(plan)
    named.remove(member, plan)
