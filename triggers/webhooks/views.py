from typing import Any

from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from core.pages import done, filtered, form_view, number, page, stay
from orgs.access import member_view
from orgs.models import Member
from triggers import pages, runs, triggers
from triggers.webhooks import deliveries, forms, reading, snippets, webhooks
from triggers.webhooks.mappings import MAPPINGS
from triggers.webhooks.models import KEPT_DAYS, Delivery, Webhook
from triggers.webhooks.payloads import readable

PAGE_SIZE = 50
MAX_SHOWN_CHARS = 200_000


def list_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    agent = request.GET.get("agent", "")
    newest = Delivery.objects.filter(webhook=OuterRef("pk")).order_by("-created_at")
    found = filtered(request, webhooks.listed(member, agent), "name")
    found = found.annotate(last_at=Subquery(newest.values("created_at")[:1])).order_by("name")
    labelled = triggers.with_place_labels(member, found)
    rows = [(row, runs.obstacle(row), place) for row, place in labelled]
    context |= {"rows": rows, "narrowed": agent, "may_add": triggers.may_add(member)}
    return page(request, "webhooks/list.html", **context)


def tab_page(
    request: HttpRequest, member: Member, webhook: Webhook, tab: str, **context: Any
) -> HttpResponse:
    context |= {"manages": webhook.is_managed_by(member), "obstacle": runs.obstacle(webhook)}
    return page(request, f"webhooks/{tab}.html", webhook=webhook, **context)


def setup_page(
    request: HttpRequest, member: Member, webhook: Webhook, secret: str = ""
) -> HttpResponse:
    pasted = snippets.for_senders(webhook, secret or "SECRET")
    response = tab_page(request, member, webhook, "setup", secret=secret, snippets=pasted)
    return pages.showing(secret, response, member.org.url("webhook-setup", webhook.name))


@member_view
@require_GET
def webhook_list(request: HttpRequest, member: Member) -> HttpResponse:
    return list_page(request, member)


@member_view
@form_view
def create(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        webhook = webhooks.create(member, values)
        return setup_page(request, member, webhook, webhook.secret)

    triggers.check_may_add(member, "webhook")
    initial = {"agent": request.GET.get("agent")}
    form = forms.NewForm(request, fields=forms.pickers(member), initial=initial)
    return form.submit(save) or list_page(request, member, form=form)


@member_view
@require_GET
def log(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    webhook, state = webhooks.access(member, name), request.GET.get("state", "")
    rows = deliveries.log(member, webhook, state)
    if before := number(request.GET.get("before")):
        rows = rows.filter(pk__lt=before)
    found = deliveries.entries(rows[: PAGE_SIZE + 1])
    agent = webhook.agent
    context = {
        "entries": found[:PAGE_SIZE],
        "older": found[PAGE_SIZE - 1].delivery.pk if len(found) > PAGE_SIZE else None,
        "before": before,
        "state": state,
        "states": [pair for pair in Delivery.Outcome.choices if pair[0] != "waiting"],
        "place": triggers.place_label(member, webhook),
        "is_held_up": not agent.host.online or agent.paused,
        "kept_days": KEPT_DAYS,
    }
    return tab_page(request, member, webhook, "log", **context)


@member_view
@require_GET
def delivery(request: HttpRequest, member: Member, name: str, number: int) -> HttpResponse:
    webhook = webhooks.access(member, name)
    entry = deliveries.access(member, webhook, number)
    context: dict[str, Any] = {"entry": entry, "delivery": entry.delivery}
    if entry.is_readable:
        payload = deliveries.payload_of(entry)
        text = readable(payload.data)
        context |= {"headers": sorted(payload.headers.items()), "text": text[:MAX_SHOWN_CHARS]}
        context["is_cut"] = len(text) > MAX_SHOWN_CHARS
    shape = "drawer" if request.headers.get("HX-Target") == "drawer" else "delivery"
    return tab_page(request, member, webhook, shape, **context)


@member_view
@require_POST
def replay(request: HttpRequest, member: Member, name: str, number: int) -> HttpResponse:
    webhook = webhooks.access(member, name)
    again = deliveries.replay(member, webhook, number)
    return done(request, f"Replayed as delivery {again.pk}.", webhook.path)


@member_view
@form_view
def setup(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    webhook = webhooks.access_managed(member, name)
    if request.method == "GET":
        return setup_page(request, member, webhook)
    webhooks.renew_secret(member, webhook)
    return setup_page(request, member, webhook, webhook.secret)


@member_view
@form_view
def test(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def show(values: dict[str, Any]) -> HttpResponse:
        found = deliveries.try_text(member, webhook, values["payload"], values["headers"])
        return tab_page(request, member, webhook, "test", form=form, reading=found)

    webhook = webhooks.access_managed(member, name)
    initial = {"payload": MAPPINGS[webhook.mapping].sample_text, "headers": ""}
    if request.method == "GET" and (earlier := number(request.GET.get("delivery"))):
        payload = deliveries.payload_of(deliveries.access(member, webhook, earlier))
        lines = (f"{header}: {value}" for header, value in payload.headers.items())
        initial = {"payload": readable(payload.data), "headers": "\n".join(lines)}
        form, found = forms.TestForm(request, initial=initial), reading.read(webhook, payload)
        return tab_page(request, member, webhook, "test", form=form, reading=found)
    form = forms.TestForm(request, initial=initial)
    return form.submit(show) or tab_page(request, member, webhook, "test", form=form)


@member_view
@form_view
def edit(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(_: dict[str, Any]) -> HttpResponse:
        saved = webhooks.change(member, webhooks.access(member, name), form.changes())
        return done(request, "Saved.", member.org.url("webhook-settings", saved.name))

    webhook = webhooks.access_managed(member, name)
    form = forms.SettingsForm(request, member, webhook)
    return form.submit(save) or tab_page(request, member, webhook, "settings", form=form)


@member_view
@require_POST
def pause(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    paused = request.POST.get("paused") == "true"
    webhooks.change(member, webhooks.access(member, name), {"paused": paused})
    return stay("Paused. Deliveries are logged, and wake nobody." if paused else "Resumed.")


@member_view
@require_POST
def remove(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    webhooks.remove(member, webhooks.access(member, name))
    return done(request, f"Removed {name}.", member.org.url("webhooks"))
