from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from core.errors import Invalid, NotFound
from core.pages import done, form_view, number, page, stay
from orgs.access import member_view
from orgs.models import Member
from triggers import triggers
from triggers.gates import findings, forms, gates
from triggers.gates.models import MAX_CONDITIONS, Gate, Rule
from triggers.judgements import judgements, thresholds, verdicts
from triggers.judgements.models import Judgement, Lesson

MAX_STOPPED = 100


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    found = Gate.objects.visible_to(member).select_related("place", "agent")
    rows = sorted(found, key=lambda g: (str(g.place or g.agent), Gate.Use.values.index(g.use)))
    return page(request, "gates/list.html", gates=rows, may_add=triggers.may_add(member), **context)


def tab_page(
    request: HttpRequest, member: Member, gate: Gate, tab: str, **context: Any
) -> HttpResponse:
    manages = member.may_act and gate.is_managed_by(member)
    return page(request, f"gates/{tab}.html", gate=gate, manages=manages, **context)


def untaught(member: Member, names: set[str]) -> list[str]:
    """Those of these judgements that cannot answer, for want of examples."""
    local = Judgement.objects.visible_to(member).filter(back_end=Judgement.BackEnd.LOCAL)
    lacking = Lesson.objects.filter(judgement__in=local.filter(name__in=names)).exclude(problem="")
    return sorted(lacking.values_list("judgement__name", flat=True))


def rules_page(request: HttpRequest, member: Member, gate: Gate, **context: Any) -> HttpResponse:
    rules = [
        (rule, findings.outcome_of(gate, rule, rule.agent)) for rule in gates.named_rules(gate)
    ]
    context |= {"otherwise": findings.Finding(gate).outcome, "problems": gates.problems(gate)}
    asked = {condition.judgement for rule, _ in rules for condition in rule.when}
    context["untaught"] = untaught(member, asked)
    return tab_page(request, member, gate, "rules", rules=rules, most=MAX_CONDITIONS, **context)


def at(items: list[Any], position: int) -> Any:
    if position >= len(items):
        raise NotFound("There is no such rule any more.")
    return items[position]


def seen(request: HttpRequest) -> int:
    return number(request.POST.get("revision"))


@member_view
@require_GET
def gate_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        values.pop("place" if values["use"] == Gate.Use.RUNTIME else "agent")
        gate = gates.create_gate(member, values)
        return redirect(member.org.url("gate-new-rule", gate.pk))

    triggers.check_may_add(member, "gate")
    form = forms.NewGateForm(request, member)
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@require_GET
def detail(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    return rules_page(request, member, gates.access_gate(member, id))


@member_view
@form_view
def add_condition(
    request: HttpRequest, member: Member, id: str, rule: int | None = None
) -> HttpResponse:
    """To that rule's chain, or as the first of a new rule."""

    def save(values: dict[str, Any]) -> HttpResponse:
        def add(rules: list[Rule]) -> None:
            if rule is None:
                rules.append(form.rule(values))
            elif len(chain := at(rules, rule).when) < MAX_CONDITIONS:
                chain += form.rule(values).when
            else:
                raise Invalid(f"A rule may chain {MAX_CONDITIONS} judgements.")

        gates.edit_rules(member, gate, seen(request), add)
        return done(request, "Saved.", member.org.url("gate", id))

    gates.check_manages(member, gate := gates.access_gate(member, id))
    form = forms.ConditionForm(request, member, gate, is_rule=rule is None)
    return form.submit(save) or rules_page(request, member, gate, form=form, is_rule=rule is None)


@member_view
@form_view
def threshold(request: HttpRequest, member: Member, id: str, rule: int, link: int) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        def move(rules: list[Rule]) -> None:
            rules[rule].when[link].threshold = values["threshold"]

        gates.edit_rules(member, gate, seen(request), move)
        return done(request, "Saved.", member.org.url("gate", id))

    gate, form = gates.access_gate(member, id), forms.ThresholdForm(request)
    chosen: Rule = at(gates.named_rules(gate), rule)
    condition = at(chosen.when, link)
    if saved := form.submit(save):
        return saved
    judgement = judgements.access_judgement(member, condition.judgement)
    past = judgement.verdicts.filter(gate=gate.pk)
    context = thresholds.context(member, judgement, condition.label, condition.threshold, past)
    context |= {"condition": condition, "outcome": findings.outcome_of(gate, chosen, chosen.agent)}
    return tab_page(request, member, gate, "threshold", form=form, **context)


@member_view
@require_POST
def edit_rule(request: HttpRequest, member: Member, id: str, rule: int) -> HttpResponse:
    def edit(rules: list[Rule]) -> None:
        chain = at(rules, rule).when
        if "remove" in request.POST:
            chain.remove(at(chain, number(request.POST["remove"])))
        else:
            rules.insert(max(0, rule - 1), rules.pop(rule))

    gates.edit_rules(member, gates.access_gate(member, id), seen(request), edit)
    return done(request, "Saved.", member.org.url("gate", id))


@member_view
@require_POST
def change(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    given: dict[str, Any] = {
        name: request.POST[name] for name in {"fallback"} & request.POST.keys()
    }
    given |= {"acts": request.POST["acts"] == "true"} if "acts" in request.POST else {}
    gates.update_gate(member, gates.access_gate(member, id), given)
    return stay("Saved.")


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    gates.remove_gate(member, gates.access_gate(member, id))
    return done(request, "The gate is removed.", member.org.url("gates"))


@member_view
@require_POST
def try_text(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    found = gates.try_text(member, gates.access_gate(member, id), request.POST.get("text", ""))
    return render(request, "gates/finding.html", {"finding": found})


@member_view
@require_GET
def log(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    gate = gates.access_gate(member, id)
    context = verdicts.context(member, gates.verdicts_of(member, gate), request.GET)
    return tab_page(request, member, gate, "verdicts", **context)


@member_view
@form_view
def stopped(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    gate = gates.access_gate(member, id)
    if request.method == "POST":
        message = gates.let_through(member, gate, number(request.POST.get("message")))
        return stay(f"It has gone to {' and '.join(message.woke) or 'no agent'}.")
    newest = gates.stopped_by(member, gate).order_by("-pk")[:MAX_STOPPED]
    return tab_page(request, member, gate, "stopped", stopped=newest, most=MAX_STOPPED)
