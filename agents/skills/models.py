from functools import cached_property

from django.core.validators import ProhibitNullCharactersValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from agents.models import Agent, Machine, Named, NamedQuerySet, Repository, check_branch
from agents.skills.engine.catalogue import Catalogue, Skill
from agents.skills.engine.resolver import MAX_PRIORITY
from core.ids import new_id
from orgs import grants
from orgs.models import Member, User, between

SEE, EDIT = "view_library", "change_library"
NO_NUL = ProhibitNullCharactersValidator()

check_folder = RegexValidator(
    r"(^|/)\.\.?(/|$)|//|[\x00-\x1f\\]",
    "Give a folder within the repository, such as .claude/skills.",
    inverse_match=True,
)


class LibraryQuerySet(NamedQuerySet):
    def visible_to(self, member: Member) -> "LibraryQuerySet":
        held = Q() if member.is_admin else grants.held_by(member.user_id, Library, SEE, EDIT)
        return self.filter(held, org=member.org_id, removed_at=None)

    def managed_by(self, member: Member) -> "LibraryQuerySet":
        held = Q() if member.is_admin else grants.held_by(member.user_id, Library, EDIT)
        rows = self.filter(held, org=member.org_id, removed_at=None)
        return rows if member.may_act else rows.none()


class Library(Named):
    class Kind(models.TextChoices):
        GIT = "git", "A Git repository"
        ARCHIVE = "archive", "An uploaded archive"
        CONSOLE = "console", "Written here"
        BUNDLED = "bundled", "Comes with agentconsole"

    class Step(models.TextChoices):
        QUEUED = "queued", "Waiting to sync"
        FETCHING = "fetching", "Fetching (1 of 3)"
        READING = "reading", "Reading skills (2 of 3)"
        TESTING = "testing", "Running evals (3 of 3)"

    kind = models.CharField(max_length=16, choices=Kind)
    description = models.CharField(max_length=200, blank=True, validators=[NO_NUL])
    hold_worse = models.BooleanField(default=False)
    # Agents get `current`. It follows `head` unless the library is pinned or that version is held.
    current = models.ForeignKey("Version", models.SET_NULL, null=True, blank=True, related_name="+")
    head = models.ForeignKey("Version", models.SET_NULL, null=True, blank=True, related_name="+")
    pinned = models.BooleanField(default=False)

    repository = models.ForeignKey(
        Repository, models.RESTRICT, null=True, blank=True, related_name="libraries"
    )
    machine = models.ForeignKey(
        Machine, models.RESTRICT, null=True, blank=True, related_name="libraries"
    )
    placed_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    branch = models.CharField(max_length=200, blank=True, validators=[check_branch])
    folder = models.CharField(max_length=500, blank=True, validators=[check_folder])
    sync_minutes = models.IntegerField(default=15, validators=between(0, 7 * 24 * 60))
    sync_due = models.DateTimeField(null=True, blank=True)
    sync_step = models.CharField(max_length=16, choices=Step, blank=True)
    sync_key = models.CharField(max_length=16, blank=True)  # Of the one sync that may store.
    sync_error = models.TextField(blank=True)
    synced_at = models.DateTimeField(null=True, blank=True)
    commit = models.CharField(max_length=64, blank=True)  # The last that was read.

    # The last audit of `current`, and the last run of the evals on it.
    findings = models.JSONField(default=list, blank=True)
    score = models.JSONField(null=True, blank=True)
    audited_at = models.DateTimeField(null=True, blank=True)

    objects = LibraryQuerySet.as_manager()

    class Meta(Named.Meta):
        verbose_name_plural = "libraries"

    def is_managed_by(self, member: Member) -> bool:
        return member.is_admin or grants.has(member, EDIT, self)

    @property
    def is_unread(self) -> bool:
        """Its skills are not known before its first sync, so any name may be one of them."""
        return self.kind == self.Kind.GIT and self.head_id is None

    @property
    def all_skills(self) -> list[Skill]:
        """Broken ones too."""
        return self.current.contents.skills if self.current else []

    @property
    def skills(self) -> list[Skill]:
        """Those that agents can be given."""
        return self.current.working if self.current else []

    @property
    def errors(self) -> int:
        return sum(finding["level"] == "error" for finding in self.findings)

    @property
    def worse_cases(self) -> list[dict[str, str]]:
        """Those that the newest version broke, unless it is in use and they have been mended."""
        broken = self.head.broken_cases if self.head else []
        failing = {failure["intent"] for failure in (self.score or {}).get("failures", [])}
        return [c for c in broken if self.head_id != self.current_id or c["intent"] in failing]

    @property
    def status(self) -> tuple[str, str]:
        """A tone and a word."""
        checks = (
            (self.sync_step, "running", self.get_sync_step_display()),
            (self.sync_error, "bad", "Sync failed"),
            (self.head and self.head.held, "waiting", "Version held"),
            (self.pinned, "idle", "Pinned"),
            (self.worse_cases, "waiting", "Evals got worse"),
            (not self.current_id, "idle", "Empty"),
            (self.errors, "waiting", "Has errors"),
        )
        return next(((tone, word) for holds, tone, word in checks if holds), ("good", "Ready"))


class Version(models.Model):
    """Its files never change."""

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    library = models.ForeignKey(Library, models.CASCADE, related_name="versions")
    number = models.IntegerField()
    digest = models.CharField(max_length=64)
    archive = models.FileField(max_length=200)
    catalogue = models.JSONField()
    skill_count = models.IntegerField()
    commit = models.CharField(max_length=64, blank=True)
    note = models.CharField(max_length=300)
    author = models.CharField(max_length=254)
    # Its evals when it came, and those of them that the version then in use had passed.
    score = models.JSONField(null=True)
    broken_cases = models.JSONField(default=list)
    held = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["library", "number"], name="one_version")]

    @cached_property
    def contents(self) -> Catalogue:
        return Catalogue.model_validate(self.catalogue)

    @property
    def working(self) -> list[Skill]:
        return [skill for skill in self.contents.skills if not skill.broken]


class Enabled(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="enabled_skills")
    library = models.ForeignKey(Library, models.CASCADE, related_name="enabled")
    every_skill = models.BooleanField(default=False)  # Later ones too.
    names = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "library"], name="enabled_once")]

    def among(self, skills: list[Skill]) -> list[Skill]:
        names = set(self.names)
        return [skill for skill in skills if self.every_skill or skill.name in names]


class Kit(models.Model):
    """All that an agent is given of skills. Its id is a digest of its content."""

    id = models.CharField(primary_key=True, max_length=32)
    content = models.JSONField()


class EvalCase(models.Model):
    """One that was written in the console. Others come with the library's files."""

    library = models.ForeignKey(Library, models.CASCADE, related_name="cases")
    intent = models.CharField(max_length=1000, validators=[NO_NUL])
    expected = models.CharField(max_length=64, blank=True)  # Empty if no skill should fit.

    class Meta:
        verbose_name = "eval case"
        constraints = [models.UniqueConstraint(fields=["library", "intent"], name="one_case")]


class Tuning(models.Model):
    """What editors have added to a skill's routing. It outlasts versions."""

    library = models.ForeignKey(Library, models.CASCADE, related_name="tunings")
    skill = models.CharField(max_length=64)
    phrases = models.JSONField(default=list, blank=True)
    priority = models.IntegerField(default=0, validators=between(-MAX_PRIORITY, MAX_PRIORITY))

    class Meta:
        constraints = [models.UniqueConstraint(fields=["library", "skill"], name="tuned_once")]


class LibraryUserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Library, models.CASCADE)


class LibraryGroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Library, models.CASCADE)
