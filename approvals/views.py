from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST

from agents import agents
from approvals import matching, notifications, requests, rules
from approvals.models import Approval, Notification, Proposal, Question, Rule
from approvals.proposals import decisions
from core.pages import Form, done, form_view, page, stay
from orgs.access import member_view
from orgs.models import Member
from sessions import files
from sessions.models import Session

MAX_PENDING = 200
MAX_DECIDED = 30


class RuleForm(Form):
    effect = forms.ChoiceField(choices=Rule.Effect.choices)
    subject = forms.ChoiceField(label="When it wants to", choices=Rule.Subject.choices)
    pattern = forms.CharField(
        widget=forms.TextInput(
            {"class": "mono", "placeholder": "git diff *", "autocomplete": "off"}
        )
    )


@member_view
@require_GET
def inbox(request: HttpRequest, member: Member, id: str = "") -> HttpResponse:
    context: dict[str, Any] = {}
    if id and decisions.is_proposal(id):
        return proposal_page(request, member, id)
    if id:
        approval = requests.access_approval(member, id)
        context = {
            "approval": approval,
            "card": requests.card(approval),
            "may_decide": approval.agent.is_edited_by(member),
            "session": Session.objects.visible_to(member).filter(pk=approval.session_id).first(),
        }
    return page(request, "approvals/inbox.html", **context, **lists(member))


def proposal_page(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    proposal, readable = decisions.access_proposal(member, id), Session.objects.visible_to(member)
    return page(
        request,
        "approvals/proposal.html",
        proposal=proposal,
        may_decide=proposal.agent.is_edited_by(member),
        session=readable.filter(pk=proposal.session_id or "").first(),
        work=readable.filter(pk=proposal.work_id or "").first(),
        **lists(member),
    )


def lists(member: Member) -> dict[str, Any]:
    asked = Approval.objects.decidable_by(member).filter(automatic=False).select_related("agent")
    decided = asked.exclude(state=Approval.State.PENDING)
    questions = Question.objects.select_related("agent", "answered_by")
    waiting = questions.waiting_for(member)
    settled = questions.put_to(member).exclude(pk__in=waiting)
    news = Notification.objects.visible_to(member).order_by("-created_at")
    proposed = Proposal.objects.decidable_by(member).select_related("agent")
    return {
        "proposals": proposed.pending().order_by("created_at")[:MAX_PENDING],
        "earlier_proposals": proposed.exclude(decided_at=None).order_by("-decided_at")[
            :MAX_DECIDED
        ],
        "news": news.unread()[:MAX_PENDING],
        "earlier_news": news.filter(is_read=True)[:MAX_DECIDED],
        "pending": asked.pending().order_by("created_at")[:MAX_PENDING],
        "decided": last_decided(decided),
        "questions": waiting.order_by("created_at")[:MAX_PENDING],
        "earlier_questions": settled.order_by("-created_at")[:MAX_DECIDED],
    }


def last_decided(decided: QuerySet[Approval]) -> list[Approval]:
    """Where the last month's fill the list, the years before it need not be read."""
    newest = decided.order_by("-decided_at")
    lately = list(newest.filter(decided_at__gt=timezone.now() - timedelta(days=30))[:MAX_DECIDED])
    return lately if len(lately) == MAX_DECIDED else list(newest[:MAX_DECIDED])


@member_view
@require_GET
def notification_page(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    notifications.mark_read(member, id)
    notification = notifications.access_notification(member, id)
    return page(request, "approvals/notification.html", notification=notification, **lists(member))


@member_view
@require_POST
def read_notifications(request: HttpRequest, member: Member) -> HttpResponse:
    notifications.mark_read(member)
    return stay()


@member_view
@require_POST
def decide(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    decision = request.POST.get("decision", "")
    reason = request.POST.get("reason", "") if decision == Approval.Decision.DENY else ""
    (decisions if decisions.is_proposal(id) else requests).decide(member, id, decision, reason)
    return stay()


@member_view
@require_GET
def whole_operation(request: HttpRequest, member: Member, id: str) -> HttpResponseBase:
    return files.respond(requests.access_content(member, id))


@member_view
@form_view
def agent_rules(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        rules.set_rule(member, agent, **values)
        return done(request, "The rule is set.", request.path)

    agent = agents.access_agent(member, name)
    rows = rules.access_rules(member, agent).order_by("-effect", "subject", "pattern")
    form = RuleForm(request)
    return form.submit(save) or page(
        request,
        "approvals/rules.html",
        agent=agent,
        rules=rows,
        form=form,
        manages=True,
        guarded=sorted(matching.GUARDED),
    )


@member_view
@require_POST
def remove_rule(request: HttpRequest, member: Member, name: str, id: int) -> HttpResponse:
    rules.remove_rule(member, agents.access_agent(member, name), id)
    return done(request, "The rule is removed.", member.org.url("agent-rules", name))
