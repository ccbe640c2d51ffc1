"""Pages with their versions, drafts and links; what agents suggest; the filing rules."""

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from core.ids import new_id
from orgs.models import Member, Organisation
from sessions.models import Place, Session
from sessions.models.work import may_read

MAX_PATH_CHARS = 300
MAX_TITLE_CHARS = 200
MAX_TEXT_CHARS = 200_000


class Audience(models.TextChoices):
    ORGANISATION = "organisation", "Organisation"
    EXTERNAL = "external", "External too"


class PageQuerySet(models.QuerySet["Page"]):
    def visible_to(self, member: Member) -> "PageQuerySet":
        """Drafts are for those who may write."""
        pages = self.filter(org=member.org_id)
        return pages if member.may_act else pages.exclude(current=None)

    def owned_by(self, member: Member) -> "PageQuerySet":
        pages = self.filter(org=member.org_id)
        if not member.may_act:
            return pages.none()
        return pages if member.is_admin else pages.filter(owners=member)

    def for_agents(self, org_id: int, *, inside: bool) -> "PageQuerySet":
        pages = self.filter(org=org_id).exclude(current=None)
        return pages if inside else pages.filter(audience=Audience.EXTERNAL)


class Page(models.Model):
    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    path = models.CharField(max_length=MAX_PATH_CHARS)
    # The path and its folder in lower case, by which they are compared.
    key = models.TextField()
    folder_key = models.TextField(blank=True)
    # That of the published version, or until there is one, of the draft.
    title = models.CharField(max_length=MAX_TITLE_CHARS)
    audience = models.CharField(max_length=16, choices=Audience, default=Audience.ORGANISATION)
    owners = models.ManyToManyField(Member, related_name="+")
    current = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")
    # Counts changes to the draft and the published text. A writer names the one that they saw.
    revision = models.IntegerField(default=0)
    # What an imported file's front matter had beyond our own fields, kept for export.
    front_matter = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    objects = PageQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "key"], name="one_page_at_a_path")]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def is_external(self) -> bool:
        return self.audience == Audience.EXTERNAL

    @property
    def number(self) -> int:
        """Of the published version, or 0."""
        return self.current.number if self.current else 0

    def is_owned_by(self, member: Member) -> bool:
        return Page.objects.owned_by(member).filter(pk=self.pk).exists()


class Writing(models.Model):
    title = models.CharField(max_length=MAX_TITLE_CHARS)
    text = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True


class Version(Writing):
    page = models.ForeignKey(Page, models.CASCADE, related_name="versions")
    number = models.IntegerField()
    note = models.CharField(max_length=200, blank=True)
    author = models.CharField(max_length=254)
    # Whether it has been the published one since the page was last opened to outsiders.
    is_external = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["page", "number"], name="one_page_version")]


class Draft(Writing):
    page = models.OneToOneField(Page, models.CASCADE, related_name="draft")
    base = models.IntegerField()  # The version that was published when it was last saved.
    author = models.CharField(max_length=254)


class Link(models.Model):
    """As the published version writes it, so that it finds a page that is made later."""

    page = models.ForeignKey(Page, models.CASCADE, related_name="links")
    target = models.TextField(db_index=True)


class SuggestionQuerySet(models.QuerySet["Suggestion"]):
    def from_sessions_of(self, member: Member) -> "SuggestionQuerySet":
        return self.filter(is_read_by(member), org=member.org_id)

    def visible_to(self, member: Member) -> "SuggestionQuerySet":
        """It has its session's audience, until one of those passes it on to the owners."""
        passed_on = Q(is_shared=True) & is_for(member)
        return self.filter(is_read_by(member) | passed_on, org=member.org_id)

    def decidable_by(self, member: Member) -> "SuggestionQuerySet":
        return self.visible_to(member).filter(is_for(member))

    def shareable_by(self, member: Member) -> "SuggestionQuerySet":
        is_public = Q(
            session__conversation__place__kind=Place.Kind.PUBLIC,
            session__conversation__era=F("session__conversation__place__era"),
            session__conversation__is_closed=False,
        )
        held = self.from_sessions_of(member).filter(~is_public, is_shared=False)
        return held if member.may_act else held.none()

    def pending(self) -> "SuggestionQuerySet":
        return self.filter(state=Suggestion.State.PENDING)

    def waiting_for(self, member: Member) -> "SuggestionQuerySet":
        pending = self.filter(org=member.org_id).pending()
        return pending.decidable_by(member) | pending.shareable_by(member)


def is_read_by(member: Member) -> Q:
    return may_read(member)


def is_for(member: Member) -> Q:
    """A new page has no owners yet, so those of its neighbours decide."""
    if member.is_admin:
        return Q(org=member.org_id)
    owned = Page.objects.owned_by(member)
    folders = owned.exclude(current=None).values("folder_key")
    return Q(page__in=owned) | Q(page=None, folder_key__in=folders)


class Suggestion(Writing):
    class State(models.TextChoices):
        PENDING = "pending"
        ACCEPTED = "accepted"
        REJECTED = "rejected"
        WITHDRAWN = "withdrawn"

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    page = models.ForeignKey(Page, models.CASCADE, null=True, related_name="suggestions")
    base = models.ForeignKey(Version, models.CASCADE, null=True, related_name="+")
    path = models.CharField(max_length=MAX_PATH_CHARS)
    folder_key = models.TextField(blank=True)
    reason = models.TextField(blank=True)
    is_shared = models.BooleanField(default=False)
    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    decided_by = models.CharField(max_length=254, blank=True)

    objects = SuggestionQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["org", "state"])]

    @property
    def is_pending(self) -> bool:
        return self.state == self.State.PENDING

    @property
    def is_stale(self) -> bool:
        return self.is_pending and self.page is not None and self.page.current_id != self.base_id


class FilingRuleQuerySet(models.QuerySet["FilingRule"]):
    def visible_to(self, member: Member) -> "FilingRuleQuerySet":
        return self.filter(org=member.org_id)


class FilingRule(models.Model):
    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    org = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    subject = models.CharField(max_length=200)
    folder = models.CharField(max_length=MAX_PATH_CHARS)
    # Folders into which pages on this subject are known to stray.
    misfiled_in = models.JSONField(default=list, blank=True)
    # Whether agents in external places are told of it, and may file by it.
    external = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects = FilingRuleQuerySet.as_manager()

    class Meta:
        ordering = ["folder", "subject"]
