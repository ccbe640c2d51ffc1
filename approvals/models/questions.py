from django.conf import settings
from django.db import models
from django.utils import timezone

from agents.models import Agent
from core.ids import new_id
from orgs.models import Group, HasSecrets, Member, Organisation, User
from sessions.models import Call, Session
from sessions.models.work import may_read


class Contacts(HasSecrets):
    """Whom an agent may call beside its editors. The secrets are its pager's."""

    agent = models.OneToOneField(Agent, models.CASCADE, related_name="+")
    people = models.ManyToManyField(Member, related_name="+", blank=True)
    groups = models.ManyToManyField(Group, related_name="+", blank=True)
    pager_problem = models.TextField(blank=True)  # Why the last call to it failed.

    @property
    def has_pager(self) -> bool:
        return bool(self.sealed_secrets)


class QuestionQuerySet(models.QuerySet["Question"]):
    def put_to(self, member: Member) -> "QuestionQuerySet":
        asked = Asked.objects.filter(member=member.pk)
        return self.filter(pk__in=asked.values("question"), agent__removed_at=None)

    def waiting_for(self, member: Member) -> "QuestionQuerySet":
        declined = Asked.objects.filter(member=member.pk, state=Asked.State.DECLINED)
        return self.put_to(member).open().exclude(pk__in=declined.values("question"))

    def visible_to(self, member: Member) -> "QuestionQuerySet":
        read = may_read(member)
        return self.filter(read | models.Q(pk__in=Question.objects.put_to(member)))

    def open(self) -> "QuestionQuerySet":
        return self.filter(state=Question.State.OPEN)


class Question(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        ANSWERED = "answered"
        UNANSWERED = "unanswered"
        WITHDRAWN = "withdrawn"

    class Page(models.TextChoices):
        NEVER = "never"
        FIRST = "first"
        LAST = "last"

    id = models.CharField(primary_key=True, max_length=16, default=new_id)
    org = models.ForeignKey(Organisation, models.CASCADE)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="questions")
    session = models.ForeignKey(Session, models.CASCADE, related_name="questions")
    call = models.OneToOneField(Call, models.CASCADE, related_name="question")
    text = models.TextField()
    # The path of a page. What is asked for is then done there, and takes no answer in words.
    link = models.CharField(max_length=300, blank=True)
    options = models.JSONField(default=list)
    next_names = models.JSONField(default=list)  # The people and groups who have yet to be asked.
    minutes = models.IntegerField()  # That each of them has.
    due_at = models.DateTimeField()  # When those who were asked last have had theirs.
    page = models.CharField(max_length=8, choices=Page, default=Page.NEVER)
    paged_at = models.DateTimeField(null=True)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN, db_index=True)
    answer = models.TextField(blank=True)  # Empty if they only said that they are on it.
    answered_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)

    objects = QuestionQuerySet.as_manager()

    @property
    def url(self) -> str:
        return settings.PUBLIC_URL + (self.link or self.org.url("question", self.pk))

    @property
    def headline(self) -> str:
        return f"{self.agent.name} {'needs your help' if self.link else 'has a question for you'}"

    @property
    def outcome(self) -> str:
        if self.state != self.State.ANSWERED:
            return self.get_state_display()
        who = self.answered_by or "someone"
        if self.link:
            return f"Done by {who}"
        return f"Answered by {who}" if self.answer else f"Taken on by {who}"


class Asked(models.Model):
    """One person's part in a question. Any of them may answer for as long as it is open."""

    class State(models.TextChoices):
        WAITING = "waiting", "Asked"
        SILENT = "silent", "Did not answer in time"
        UNREACHABLE = "unreachable", "Could not be reached"
        DECLINED = "declined", "Declined"
        # We cannot know whom a pager wakes, so it lets in all whom the agent may call.
        ON_CALL = "on_call", "May answer the page"

    question = models.ForeignKey(Question, models.CASCADE, related_name="asked")
    member = models.ForeignKey(Member, models.CASCADE, related_name="+")
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["question", "member"], name="asked_once")]
