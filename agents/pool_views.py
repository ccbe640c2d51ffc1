"""A pool's pages, but for its overview, which shows sessions."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST

from agents import machines, named, placement, pool_load, pool_tokens, pools
from agents.forms import HoldersField, LabelsField, name_field, optional
from agents.models import JOIN_POOL, Pool
from agents.pool_api import PoolGrants, change_grants, grants_on
from core.durations import DurationField
from core.pages import Form, done, filtered, form_view, page, stay
from orgs.access import check_may_act, member_view
from orgs.models import Member


class NewPoolForm(Form):
    name = name_field("builders")
    description = optional("Description", placeholder="Linux containers in the cluster")
    labels = LabelsField("Each of its machines has these, beside its own.")
    capacity = forms.IntegerField(
        required=False,
        help_text="Turns at once on all its machines together.",
        widget=forms.NumberInput({"placeholder": "As many as they take"}),
    )


class PoolForm(NewPoolForm):
    name = forms.CharField()
    failover_seconds = DurationField(
        Pool,
        "failover_seconds",
        "Move an offline machine's sessions after",
        "minute",
        "Work that was not pushed stays behind. Empty to wait until someone gives it up.",
    )
    machine_max_turns = forms.IntegerField(
        label="Turns at once on each", help_text="For those that enrol from now on."
    )
    expiry_seconds = DurationField(
        Pool,
        "expiry_seconds",
        "Remove an offline one after",
        "minute",
        "Its sessions then move too.",
    )


class TokenForm(Form):
    name = forms.CharField(
        widget=forms.TextInput({"placeholder": "cluster", "autocomplete": "off"})
    )
    days = forms.IntegerField(
        label="Days until it expires",
        required=False,
        min_value=1,
        max_value=3650,
        widget=forms.NumberInput({"placeholder": "Never"}),
    )
    labels = LabelsField("For the machines that enrol with it.")


def tab(
    request: HttpRequest, member: Member, pool: Pool, name: str, **context: Any
) -> HttpResponse:
    may_join = Pool.objects.granting(member, JOIN_POOL).filter(pk=pool.pk).exists()
    rights = {"manages": pool.is_managed_by(member), "may_join": may_join}
    return page(request, f"pools/{name}.html", pool=pool, **rights, **context)


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    rows = Pool.objects.visible_to(member).order_by("name")
    found = list(filtered(request, rows, "name", "description"))
    loads = pool_load.of_pools(found)
    return page(request, "pools/list.html", pools=[(p, loads[p.pk]) for p in found], **context)


@member_view
@require_GET
def pool_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        pool = pools.create_pool(member, values)
        return done(request, f"Created {pool.name}.", member.org.url("pool", pool.name))

    check_may_act(member, "create a pool")
    form = NewPoolForm(request)
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        saved = pools.update_pool(member, pools.access_pool(member, name), values)
        return done(request, "Saved.", member.org.url("pool", saved.name))

    pool = pools.access_pool(member, name)
    named.check_manages(member, pool)
    form = PoolForm(request, editing=vars(pool))
    return form.submit(save) or tab(request, member, pool, "settings", form=form)


@member_view
@form_view
def access(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        change_grants(member, pool, PoolGrants(**values))
        return done(request, "Saved.", request.path)

    pool = pools.access_pool(member, name)
    fields = {
        "run_agents": HoldersField(
            member,
            "Who else may put agents on it",
            "They run commands on all its machines. Taking someone off stops their agents here.",
        ),
        "add_machines": HoldersField(
            member,
            "Who else may add machines and make tokens",
            "Those machines are sent the agents' prompts and secrets. Taking someone off takes "
            "their machines out and revokes their tokens.",
        ),
    }
    owns, given, hosted = pool.is_owned_by(member), grants_on(pool), placement.hosted(pool)
    form = Form(request, editing=given, fields=fields)
    shown = {"owns": owns, "given": given, "hosted": hosted if owns else hosted.visible_to(member)}
    return form.submit(save) or tab(request, member, pool, "access", form=form, **shown)


@member_view
@form_view
def tokens(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def show(form: Form, command: str = "") -> HttpResponse:
        present = Count("machines", filter=Q(machines__removed_at=None))
        rows = pool_tokens.tokens_of(member, pool).annotate(present=present).order_by("name")
        return tab(request, member, pool, "tokens", form=form, tokens=rows, command=command)

    def save(values: dict[str, Any]) -> HttpResponse:
        if days := values.pop("days"):
            values["expires_at"] = timezone.now() + timedelta(days=days)
        _, secret = pool_tokens.create_token(member, pool, values)
        return show(TokenForm(HttpRequest()), machines.start_command(secret))

    pool = pools.access_pool(member, name)
    if not pool.is_managed_by(member):
        machines.check_may_join(member, pool)
    form = TokenForm(request)
    return form.submit(save) or show(form)


@member_view
@require_POST
def revoke(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    pool_tokens.revoke_token(member, pools.access_pool(member, name), request.POST.get("token", ""))
    return done(request, "Revoked.", member.org.url("pool-tokens", name))


@member_view
@require_POST
def take_out(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    pools.take_out(member, pools.access_pool(member, name), request.POST.get("machine", ""))
    return stay("Taken out. Its sessions go on elsewhere.")


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    pools.remove_pool(member, pools.access_pool(member, name))
    return done(request, f"Removed {name}.", member.org.url("pools"))
