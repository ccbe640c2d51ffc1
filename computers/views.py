from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_POST

from computers import computers, control, forms, standing
from computers.computers import access_computer
from computers.models import Computer
from core.errors import Invalid, get_or_refuse
from core.pages import done, filtered, form_view, page, stay
from orgs.access import check_may_act, member_view
from orgs.models import Member
from sessions import conversations


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    rows = Computer.objects.visible_to(member).select_related("machine").order_by("name")
    rows = filtered(request, rows, "name", "machine__name")
    standings = [standing.of(member, computer) for computer in rows]
    return page(request, "computers/list.html", standings=standings, **context)


def tab_page(
    request: HttpRequest, member: Member, computer: Computer, tab: str, **context: Any
) -> HttpResponse:
    now = standing.of(member, computer)
    return page(request, f"computers/{tab}.html", computer=computer, now=now, **context)


@member_view
@require_GET
def computer_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        machine, values = values.pop("machine"), forms.for_kind(values["kind"], values)
        name = computers.create_computer(member, machine, values).name
        return done(request, f"Added {name}.", member.org.url("computer", name))

    check_may_act(member, "add a computer")
    form = forms.NewComputerForm(request, member)
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@require_GET
def screen(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    return tab_page(request, member, access_computer(member, name), "computer")


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        values = forms.for_kind(computer.kind, values)
        saved = computers.update_computer(member, access_computer(member, name), values)
        return done(request, "Saved.", member.org.url("computer-settings", saved.name))

    computer = access_computer(member, name)
    computer.check_owner(member)
    form = forms.SettingsForm(request, computer)
    return form.submit(save) or tab_page(request, member, computer, "settings", form=form)


@member_view
@form_view
def access(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        computers.update_computer(member, computer, values)
        return done(request, "Saved.", request.path)

    computer = access_computer(member, name)
    if request.method == "POST":
        computer.check_owner(member)
    form, may_remove = forms.access_form(request, member, computer), computers.may_remove
    return form.submit(save) or tab_page(
        request, member, computer, "access", form=form, may_remove=may_remove(member, computer)
    )


@member_view
@require_POST
def act(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    computer, given = access_computer(member, name), request.POST
    match given.get("do"):
        case "take-over":
            control.take_over(member, computer, request.headers.get("X-Tab") or "unknown")
        case "hand-back":
            control.hand_back(member, computer)
        case "stop" | "resume" as wish:
            control.set_stopped(member, computer, is_stopped=wish == "stop")
        case "reset":
            control.reset(member, computer)
        case "paste":
            control.paste(member, computer, given.get("text", "").replace("\r\n", "\n"))
        case "launch":
            control.launch(member, computer, given.get("program", ""))
        case "test":
            return stay(control.check(member, computer))
        case _:
            raise Invalid("There is no such action.")
    return stay()


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    computers.remove_computer(member, access_computer(member, name))
    return done(request, f"Removed {name}.", member.org.url("computers"))


@member_view
@require_GET
def thumbnail(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    return control.thumbnail(member, access_computer(member, name))


@member_view
@require_GET
def step(request: HttpRequest, member: Member, id: str, seq: int) -> HttpResponse:
    shown = conversations.access_session(member, id).events.filter(kind="screen").order_by("seq")
    event, seqs = get_or_refuse(shown, seq=seq), shown.values_list("seq", flat=True)
    context = {"session": id, "data": event.data, "event": event, "count": shown.count()}
    context |= {"number": shown.filter(seq__lte=seq).count()}
    context |= {
        "earlier": seqs.filter(seq__lt=seq).last(),
        "later": seqs.filter(seq__gt=seq).first(),
    }
    return render(request, "computers/step.html", context)
