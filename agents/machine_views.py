from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from agents import draining, machines, named, placement, pool_load
from agents.forms import HoldersField, MachineForm, NewMachineForm, SecretForm, pool_field
from agents.models import Machine
from core.pages import Form, done, filtered, form_view, page, stay
from orgs.access import check_may_act, member_view
from orgs.models import Member


def with_work(rows: QuerySet[Any], owner: str = "pk") -> list[Any]:
    """Agents, each with how many of its sessions are running and queued."""
    found, live = list(rows.order_by("name")), pool_load.live_sessions(owner)
    for row in found:
        row.running, row.queued = live[row.pk, "running"], live[row.pk, "queued"]
    return found


def with_turns(machines: QuerySet[Any]) -> list[Any]:
    """Counts the sessions that run on each machine, and those that wait for it alone."""
    return with_work(machines, "sessions__machine")


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    rows = filtered(request, Machine.objects.visible_to(member), "name", "pool__name")
    found = with_turns(rows.select_related("pool"))
    return page(request, "agents/machines.html", machines=found, **context)


def overview_page(request: HttpRequest, member: Member, name: str, token: str = "") -> HttpResponse:
    machine = machines.access_machine(member, name)
    response = page(
        request,
        "agents/machine.html",
        machine=machine,
        running=with_turns(Machine.objects.filter(pk=machine.pk))[0].running,
        is_drained_by_hand=draining.BY_HAND in machine.drained_for,
        agents=with_work(machine.agents.visible_to(member)),
        manages=machine.is_managed_by(member),
        command=machines.start_command(token) if token else "",
    )
    if token:
        response["HX-Push-Url"] = member.org.url("machine", name)
    return response


def access_managed(member: Member, name: str) -> Machine:
    machine = machines.access_machine(member, name)
    named.check_manages(member, machine)
    return machine


@member_view
@require_GET
def machine_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        machine, token = machines.create_machine(member, values)
        return overview_page(request, member, machine.name, token)

    check_may_act(member, "add a machine")
    form = NewMachineForm(request, fields=pool_field(member), initial=request.GET.dict())
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@require_GET
def overview(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    return overview_page(request, member, name)


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        saved = machines.update_machine(member, access_managed(member, name), values)
        return done(request, "Saved.", member.org.url("machine", saved.name))

    machine = access_managed(member, name)
    form = MachineForm(
        request,
        editing=vars(machine) | {"pool": machine.pool_id},
        fields=pool_field(member, machine),
    )
    return form.submit(save) or page(
        request,
        "agents/machine_settings.html",
        machine=machine,
        form=form,
        manages=True,
        owns=machine.is_owned_by(member),
    )


@member_view
@form_view
def secrets(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    machine = access_managed(member, name)
    form = SecretForm(request, initial={"name": request.GET.get("name")})
    return form.store(request, partial(machines.update_machine, member, machine)) or page(
        request, "agents/machine_secrets.html", machine=machine, form=form, manages=True
    )


@member_view
@form_view
def access(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        placement.allow(member, machine, values["people"])
        return done(request, "Saved.", request.path)

    machine = machines.access_machine(member, name)
    owns, allowed = machine.is_owned_by(member), placement.allowed(machine)
    why = "Taking someone off this list also stops the agents that they put here."
    field = HoldersField(member, "Who else may put agents on it", why)
    form = Form(request, editing={"people": allowed}, fields={"people": field})
    hosted = placement.hosted(machine)
    return form.submit(save) or page(
        request,
        "agents/machine_access.html",
        machine=machine,
        form=form,
        allowed=allowed,
        hosted=hosted if owns else hosted.visible_to(member),
        owns=owns,
        manages=machine.is_managed_by(member),
    )


@member_view
@require_POST
def replace_token(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    token = machines.replace_token(member, machines.access_machine(member, name))
    return overview_page(request, member, name, token)


@member_view
@require_POST
def probe(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    machines.probe_runtimes(member, machines.access_machine(member, name))
    return stay("The machine is looking at its runtimes again.")


@member_view
@require_POST
def install(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    machine = machines.access_machine(member, name)
    machines.install_runtime(member, machine, request.POST.get("runtime", ""))
    return stay("Installing. This takes about a minute.")


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    machines.remove_machine(member, machines.access_machine(member, name))
    return done(request, f"Removed {name}.", member.org.url("machines"))


@member_view
@require_POST
def drain(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    draining.drain(member, machines.access_machine(member, name))
    return stay("Draining. Its running turns finish, and no other starts.")


@member_view
@require_POST
def resume(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    draining.resume(member, machines.access_machine(member, name))
    return stay("Resumed.")


@member_view
@require_POST
def give_up(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    draining.declare_gone(member, machines.access_machine(member, name))
    return done(request, "Its pool's sessions go on elsewhere.", member.org.url("machine", name))
