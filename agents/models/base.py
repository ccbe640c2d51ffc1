"""What has a name in an organisation."""

from django.core.validators import MaxLengthValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from core.ids import new_id
from daemon import wire
from orgs.models import HasSecrets, Member, Organisation, User, check_name

MAX_TEXT = MaxLengthValidator(100_000)
# A command must fit on an approval card whole.
MAX_COMMAND = MaxLengthValidator(wire.MAX_INLINE_CHARS)


class Named(HasSecrets):
    """Removing one only hides it, since transcripts still name it. Its name is then free."""

    id = models.CharField(primary_key=True, max_length=16, default=new_id, editable=False)
    org = models.ForeignKey(Organisation, models.CASCADE)
    name = models.CharField(max_length=64, validators=[check_name])
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    removed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(
                fields=["org", "name"], condition=Q(removed_at=None), name="one_%(class)s_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    def is_managed_by(self, member: Member) -> bool:
        return member.is_admin or (member.may_act and self.created_by_id == member.user_id)


class Owned(Named):
    """`created_by` is its owner. With none, it is the organisation's, and its admins decide."""

    class Meta(Named.Meta):
        abstract = True

    def is_owned_by(self, member: Member) -> bool:
        if self.created_by_id is None or member.is_operator:
            return member.is_admin
        return member.may_act and self.created_by_id == member.user_id

    @property
    def owner_name(self) -> str:
        return str(self.created_by or "an admin")


class NamedQuerySet(models.QuerySet):  # type: ignore[type-arg]
    def visible_to(self, member: Member) -> "NamedQuerySet":
        return self.filter(org=member.org_id, removed_at=None)

    def managed_by(self, member: Member) -> "NamedQuerySet":
        rows = self.visible_to(member) if member.may_act else self.none()
        return rows if member.is_admin else rows.filter(created_by=member.user_id)
