from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST

from core.errors import Invalid, Unavailable
from core.pages import done, filtered, form_view, page, stay
from orgs.access import check_may_act, member_view
from orgs.models import Member
from triggers.judgements import (
    evaluation,
    forms,
    judgements,
    judging,
    scoring,
    thresholds,
    verdicts,
)
from triggers.judgements.judgements import access_judgement, access_managed
from triggers.judgements.models import Example, Judgement, Lesson, Verdict
from triggers.judgements.starters import STARTERS

MAX_UNASKED_COLUMNS = 12  # Of a confusion table.


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    def counts(rows: Any) -> dict[str, int]:
        return dict(rows.visible_to(member).values_list("judgement").annotate(Count("pk")))

    found = filtered(request, Judgement.objects.visible_to(member), "name").order_by("name")
    lessons = Lesson.objects.filter(judgement__in=found)
    problems = dict(lessons.values_list("judgement", "problem"))
    recent = Verdict.objects.filter(created_at__gt=timezone.now() - timedelta(days=7))
    taught, asked = counts(Example.objects), counts(recent)
    rows = [(j, problems.get(j.pk), taught.get(j.pk, 0), asked.get(j.pk, 0)) for j in found]
    return page(request, "judgements/list.html", rows=rows, starters=STARTERS.values(), **context)


def tab_page(
    request: HttpRequest, member: Member, judgement: Judgement, tab: str, **context: Any
) -> HttpResponse:
    context["manages"] = judgement.is_managed_by(member)
    context["standing"] = context.get("standing") or scoring.standing(judgement, with_scores=False)
    return page(request, f"judgements/{tab}.html", judgement=judgement, **context)


@member_view
@require_GET
def judgement_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        name = judgements.create_judgement(member, form.values(values["kind"])).name
        return done(request, f"Added {name}.", member.org.url("judgement-examples", name))

    check_may_act(member, "add a judgement")
    if key := request.POST.get("starter"):
        name = judgements.add_starter(member, key).name
        return done(request, f"Added {name}.", member.org.url("judgement", name))
    form = forms.QuestionForm(request)
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@form_view
def overview(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def show(**context: Any) -> HttpResponse:
        context |= {"form": form, "may_try": judging.may_try(member, judgement)}
        context["agents"] = judgements.agents_of(member, judgement)
        context["is_described"] = any(each.get("description") for each in judgement.criteria)
        return tab_page(request, member, judgement, "overview", **context)

    def ask(values: dict[str, Any]) -> HttpResponse:
        try:
            answer = judging.try_out(member, judgement, values["text"])
        except Unavailable as problem:
            return show(problem=str(problem))
        score = judgement.expected_score(answer.probabilities)
        bars = verdicts.bars(judgement, answer.probabilities, 8)
        return show(answer=answer, bars=bars, score=score, tried=values["text"])

    judgement, form = access_judgement(member, name), forms.TextForm(request)
    return form.submit(ask) or show()


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(_: dict[str, Any]) -> HttpResponse:
        values = form.values(judgement.kind)
        saved = judgements.update_judgement(member, access_managed(member, name), values)
        return done(request, "Saved.", member.org.url("judgement-settings", saved.name))

    judgement = access_managed(member, name)
    form = forms.SettingsForm(request, member, judgement)
    return form.submit(save) or tab_page(request, member, judgement, "settings", form=form)


@member_view
@require_POST
def act(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    judgement = access_managed(member, name)
    match request.POST.get("do"):
        case "test":
            answer = judging.try_out(member, judgement, judging.SAMPLE)
            return stay(f"It works. To a test message it answered “{answer.label}”.")
        case "evaluate":
            evaluation.start(member, judgement)
            return stay()
        case "remove":
            judgements.remove_judgement(member, judgement)
            return done(request, f"Removed {name}.", member.org.url("judgements"))
    raise Invalid("There is no such action.")


@member_view
@require_GET
def score_tab(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    standing = scoring.standing(judgement := access_judgement(member, name))
    context: dict[str, Any] = {"standing": standing, "most_asked": evaluation.MAX_ASKED}
    if report := standing.report:
        context["labels"] = [
            (label, *map(thresholds.percent, report.rates[label]), sum(row.values()), row)
            for label, row in report.confusion.items()
        ]
        context["has_table"] = len(report.rates) <= MAX_UNASKED_COLUMNS or "table" in request.GET
        context["mistakes"] = standing.mistakes(member)
    return tab_page(request, member, judgement, "scores", **context)


@member_view
@require_GET
def threshold_tab(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    judgement, value, context = access_judgement(member, name), 0.5, {}
    labels = judgement.labels[judgement.kind == Judgement.Kind.SCORE :]  # All reach the lowest.
    with suppress(ValueError):
        value = float(request.GET.get("threshold", value))
    if labels:
        label = asked if (asked := request.GET.get("label", "")) in labels else labels[0]
        context = thresholds.context(member, judgement, label, value, judgement.verdicts.all())
        context |= {"label": label, "labels": labels}
    return tab_page(request, member, judgement, "threshold_tab", **context)


@member_view
@require_GET
def verdict_tab(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    judgement = access_judgement(member, name)
    context = verdicts.context(member, judgement.verdicts.all(), request.GET)
    return tab_page(request, member, judgement, "verdicts", **context)


@member_view
@require_POST
def correct(request: HttpRequest, member: Member, name: str, id: str) -> HttpResponse:
    judgement = access_judgement(member, name)
    example = verdicts.correct(member, judgement, id, request.POST.get("label", ""))
    return stay(f"It is now an example of “{example.label}”.")
