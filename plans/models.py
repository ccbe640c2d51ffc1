import json
import zlib
from functools import cached_property
from typing import Literal

from django.db import models
from django.db.models import Q
from django.utils import timezone
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from agents.models import Machine, Named, NamedQuerySet, Repository, check_branch
from agents.skills.models import check_folder
from core.ids import new_id
from orgs import grants
from orgs.models import Member

SEE, EDIT = "view_plan", "change_plan"


class PlanQuerySet(NamedQuerySet):
    def held_by(self, member: Member, *permissions: str) -> "PlanQuerySet":
        """Admins have only those that they could fetch themselves, with a machine of theirs."""
        held = Q(created_by=member.user_id) | grants.held_by(member.user_id, Plan, *permissions)
        if member.is_admin:
            held |= Q(kind=Plan.Kind.GIT, machine__isnull=False, machine__created_by=None)
        return self.filter(held, org=member.org_id, removed_at=None)

    def visible_to(self, member: Member) -> "PlanQuerySet":
        return self.held_by(member, SEE, EDIT)

    def managed_by(self, member: Member) -> "PlanQuerySet":
        return self.held_by(member, EDIT) if member.may_act else self.none()


class Plan(Named):
    class Kind(models.TextChoices):
        GIT = "git", "A Git repository"
        UPLOAD = "upload", "An upload"

    kind = models.CharField(max_length=16, choices=Kind)
    # For an upload these two only say where it belongs. Nothing is fetched from there.
    repository = models.ForeignKey(
        Repository, models.RESTRICT, null=True, blank=True, related_name="plans"
    )
    folder = models.CharField(max_length=500, blank=True, validators=[check_folder])
    branch = models.CharField(max_length=200, blank=True, validators=[check_branch])
    machine = models.ForeignKey(Machine, models.RESTRICT, null=True, blank=True, related_name="+")
    # None only once the plan is removed.
    edition = models.ForeignKey("Edition", models.SET_NULL, null=True, blank=True, related_name="+")
    read_at = models.DateTimeField(default=timezone.now)

    objects = PlanQuerySet.as_manager()

    def is_managed_by(self, member: Member) -> bool:
        return Plan.objects.managed_by(member).filter(pk=self.pk).exists()

    @property
    def current(self) -> "Edition":
        assert self.edition
        return self.edition


class Edition(models.Model):
    """A plan's files as they were read once. It never changes, so a run can hold on to it."""

    id = models.CharField(primary_key=True, max_length=16, default=new_id, editable=False)
    plan = models.ForeignKey(Plan, models.CASCADE, related_name="editions")
    created_at = models.DateTimeField(default=timezone.now)
    digest = models.CharField(max_length=64)
    commit = models.CharField(max_length=64, blank=True)
    has_sizes = models.BooleanField(default=False)
    summary = models.JSONField(default=dict)  # What a list shows, so that it parses nothing.

    @property
    def state(self) -> Literal["ready", "broken", "cycle"]:
        return (
            "broken" if "faults" in self.summary else "cycle" if self.summary["cycles"] else "ready"
        )

    @cached_property
    def unpacked(self) -> tuple[dict[str, str], dict[str, int]]:
        packed = Contents.objects.get(edition=self.pk).packed
        files, sizes = json.loads(zlib.decompress(packed))
        return files, sizes

    @property
    def files(self) -> dict[str, str]:
        """Each file's text, by its path within the plan."""
        return self.unpacked[0]

    @property
    def sizes(self) -> dict[str, int]:
        """Each target file's bytes, by its path within the repository."""
        return self.unpacked[1]


class Contents(models.Model):
    """Apart from its edition, since it may be megabytes that few requests need."""

    edition = models.OneToOneField(Edition, models.CASCADE, primary_key=True, related_name="+")
    packed = models.BinaryField()


class PlanUserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Plan, models.CASCADE)


class PlanGroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Plan, models.CASCADE)
