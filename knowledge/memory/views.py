"""The pages of entries."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from agents import agents
from agents.models import Agent
from core.pages import MAX_LISTED, Form, Stretch, done, form_view, number, page, stay
from knowledge.memory import browsing, curating, layers, offers, personal
from knowledge.memory.forms import EntryForm
from knowledge.memory.models import Entry, Layer
from orgs.access import check_may_act, member_view
from orgs.models import Member
from sessions import conversations
from sessions.models import Session

LIST_STEP = 50
SUBSETS: dict[str, dict[str, bool]] = {
    "pinned": {"is_pinned": True},
    "forgotten": {"is_retired": True},
}


def list_pane(request: HttpRequest, member: Member, layer: Layer | None = None) -> dict[str, Any]:
    agent, show, query = (request.GET.get(name, "") for name in ("agent", "show", "q"))
    among = browsing.layers_named(
        member, agent, layer.pk if layer else request.GET.get("layer", "")
    )
    stretch = Stretch(request, LIST_STEP)
    rows = Entry.objects.filter(layer__in=among, **SUBSETS.get(show, {"is_retired": False}))
    if query.strip() and show not in SUBSETS:
        found = browsing.search(among, query, stretch.limit)
    else:
        rows = rows.filter(text__icontains=query.strip()) if query.strip() else rows
        found = list(rows.described().order_by("-updated_at")[: stretch.limit + 1])
    return {"entries": found[: stretch.limit], "show": show, "more": stretch.next_limit(found)}


def home(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    among = browsing.layers_named(member, request.GET.get("agent", ""))
    context["layers"] = browsing.with_sizes(among)[:MAX_LISTED]
    return page(request, "memory/home.html", **context, **list_pane(request, member))


@member_view
@require_GET
def overview(request: HttpRequest, member: Member) -> HttpResponse:
    return home(request, member)


def shown(request: HttpRequest, toast: str, member: Member, entry: Entry) -> HttpResponse:
    return done(request, toast, member.org.url("memory-entry", entry.pk))


@member_view
@form_view
def new_entry(request: HttpRequest, member: Member) -> HttpResponse:
    def add(values: dict[str, Any]) -> HttpResponse:
        agent = agents.access_agent(member, values.pop("agent"))
        return shown(request, "Remembered.", member, curating.teach(member, agent, **values))

    check_may_act(member, "change an agent's memory")
    names = Agent.objects.visible_to(member).as_choices()
    where: dict[str, forms.Field] = {
        "agent": forms.ChoiceField(choices=names),
        "layer": forms.ChoiceField(choices=layers.choices(member), label="Where it is known"),
    }
    form = EntryForm(request, where=where, initial={"agent": request.GET.get("agent")})
    back = member.org.url("memory")
    return form.submit(add) or home(
        request, member, form=form, heading="Add to memory", way_back=back
    )


@member_view
@form_view
def correct(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    def add(values: dict[str, Any]) -> HttpResponse:
        return shown(request, "Remembered.", member, curating.correct(member, session, **values))

    session = conversations.access_session(member, id)
    check_may_act(member, "change an agent's memory")
    form = EntryForm(request, initial={"kind": Entry.Kind.EXPERIENCE})
    return form.submit(add) or home(
        request,
        member,
        form=form,
        heading=f"Correct {session.agent.name}",
        reach=layers.REACH[layers.scope_of(session).own["kind"]],
        way_back=member.org.url("session", id),
    )


@member_view
@form_view
def offer(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    def add(values: dict[str, Any]) -> HttpResponse:
        return shown(request, "Remembered.", member, offers.accept(member, id, values["text"]))

    offered = offers.access_offer(member, id)
    form = EntryForm(request, initial={"text": offered.text})
    del form.fields["kind"]
    return form.submit(add) or home(
        request,
        member,
        form=form,
        heading="Remember your correction",
        reach=f"Readable by: {offered.layer.readers}.",
        way_back=member.org.url("memory"),
    )


@member_view
@require_POST
def dismiss(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    offers.dismiss(member, id)
    return stay("It is not remembered.")


def entry_page(request: HttpRequest, member: Member, entry: Entry, **context: Any) -> HttpResponse:
    return page(
        request,
        "memory/entry.html",
        entry=entry,
        may_change=layers.may_change(member, entry.layer),
        source=Session.objects.visible_to(member).filter(pk=entry.session_id or "").first(),
        revisions=entry.revisions.order_by("-version")[:LIST_STEP],
        **context,
        **list_pane(request, member),
    )


@member_view
@require_GET
def read(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    return entry_page(request, member, curating.access_entry(member, id))


@member_view
@form_view
def edit(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        return shown(request, "Saved.", member, curating.edit(member, id, **values))

    entry = curating.to_change(member, id)
    form = EntryForm(request, editing={"text": entry.text, "kind": entry.kind})
    return form.submit(save) or entry_page(request, member, entry, form=form, verb="Save")


@member_view
@form_view
def move(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        return shown(request, "Moved.", member, curating.move(member, id, values["layer"]))

    entry = curating.to_change(member, id)
    here = (entry.layer.kind, str(entry.layer))
    choices = [choice for choice in layers.choices(member) if choice[0] not in here]
    warning = (
        "Everyone there can then read this text. Its history is deleted, and the move is audited."
    )
    field = forms.ChoiceField(
        choices=[("", "Choose…"), *choices], label="Where it is known", help_text=warning
    )
    form = Form(request, fields={"layer": field})
    return form.submit(save) or entry_page(request, member, entry, form=form, verb="Move")


@member_view
@require_POST
def pin(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    entry = curating.pin(member, id, is_pinned=request.POST.get("pinned") == "true")
    return stay(
        "Pinned. It is in the briefing from the next turn." if entry.is_pinned else "Unpinned."
    )


@member_view
@require_POST
def restore(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    curating.restore(member, id, number(request.POST.get("version")))
    return stay("Restored.")


@member_view
@require_POST
def delete(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    curating.delete(member, id)
    return done(request, "Deleted.", member.org.url("memory"))


@member_view
@form_view
def about_me(request: HttpRequest, member: Member) -> HttpResponse:
    agent = request.GET.get("agent", "")
    if request.method == "POST":
        count = personal.erase_about(member, request.POST.get("group", ""), agent)
        return stay(f"Erased {count:,} {'entry' if count == 1 else 'entries'}.")
    groups = [
        (name, personal.GROUPS[name], rows.count(), rows[:LIST_STEP])
        for name, rows in personal.about(member, agent).items()
    ]
    names = Layer.objects.visible_to(member).values_list("agent__name", flat=True)
    context = {"groups": groups, "agent": agent, "agents": sorted(set(names))}
    return page(request, "memory/about_me.html", **context)
