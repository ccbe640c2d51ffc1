"""Reading sessions in the console."""

from typing import Any

from django.db.models import Sum
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_GET

from agents.models import Agent
from core.errors import Conflict, Unavailable, get_or_refuse
from core.pages import Stretch, is_refresh, page
from orgs.access import check_may_act, member_view
from orgs.models import Member
from sessions import (
    blocks,
    conversations,
    export,
    files,
    listing,
    queueing,
    reach,
    seams,
    search,
    turns,
    worktrees,
)
from sessions.models import Conversation, File, Place, Session

LIST_STEP = 50
CONTEXT_TURNS = 20
SUBSETS = {"live": Session.LIVE, "failed": Session.BROKEN}
TABS = ("details", "screen", "changes", "files", "context")


def list_pane(request: HttpRequest, member: Member) -> dict[str, Any]:
    show = request.GET.get("show", "")
    stretch = Stretch(request, LIST_STEP)
    rows = search.sessions_matching(listing.sessions_of(member), request.GET.get("q", ""))
    rows = rows.filter(state__in=SUBSETS[show]) if show in SUBSETS else rows
    latest = listing.latest(rows, stretch.limit + 1)
    found = list(latest.select_related("conversation__place", "agent"))
    return {"sessions": found[: stretch.limit], "show": show, "more": stretch.next_limit(found)}


@member_view
@require_GET
def session_list(request: HttpRequest, member: Member) -> HttpResponse:
    return page(request, "sessions/list.html", **list_pane(request, member))


@member_view
@require_GET
def new_session(request: HttpRequest, member: Member) -> HttpResponse:
    check_may_act(member, "work with an agent")
    usable = Agent.objects.usable_by(member).order_by("name")
    agents = [agent for agent in usable if Place.Kind.DIRECT in agent.places]
    return page(request, "sessions/new.html", agents=agents, **list_pane(request, member))


@member_view
@require_GET
def session_page(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    session = conversations.access_session(member, id)
    context = inspector(session, request.GET.get("tab", ""))
    if not is_refresh(request):
        context["blocks"], context["older"] = blocks.page(session)
    return page(
        request,
        "sessions/session.html",
        session=session,
        queued=queueing.why_queued(session),
        quota_wait=queueing.awaiting_quota().filter(session=session),
        has_next_turn=session.is_live and len(turns.open_turns(session)) > 1,
        may_decide=session.agent.is_edited_by(member),
        obstacle=conversations.obstacle(member, session) if member.may_act else "",
        may_delete=conversations.may_delete(member, session),
        is_at_work=Session.objects.filter(pk=id).at_work().exists(),
        **surroundings(member, session),
        **context,
        **list_pane(request, member),
    )


def surroundings(member: Member, session: Session) -> dict[str, Any]:
    root, readable = session.conversation.root, Session.objects.visible_to(member)
    place, platform = root.place, seams.platforms.get(root.place.platform)
    related = readable.select_related("agent", "conversation").order_by("created_at")
    readers = place.memberships.filter(era__lte=root.era).select_related("member__user")
    sees_thread = Conversation.objects.visible_to(member).filter(pk=root.pk).exists()
    return {
        "root": root,
        "where": f" in {place}" if session.conversation.is_thread else "",
        "thread_url": sees_thread
        and platform
        and platform.link
        and platform.link(member.org, root),
        "readers": [joined.member.user for joined in readers],
        "caller": related.filter(calls__child=session).first(),
        "callees": related.filter(called_by__session=session),
        "sees_agent": Agent.objects.visible_to(member).filter(pk=session.agent_id).exists(),
    }


def inspector(session: Session, tab: str) -> dict[str, Any]:
    shown_files = files.of_session(session).exclude(purpose=File.Purpose.CONTENT)
    return {
        "tab": tab if tab in TABS else TABS[0],
        "checked_out": reach.checked_out(session),
        "files": shown_files.order_by("-created_at"),
        "usage": session.turns.aggregate(tokens=Sum("tokens"), cost=Sum("cost")),
        "turns": session.turns.defer("answer").order_by("-number")[:CONTEXT_TURNS],
    }


@member_view
@require_GET
def older_blocks(request: HttpRequest, member: Member, id: str, before: int) -> HttpResponse:
    drawn, older = blocks.page(conversations.access_session(member, id), min(before, 2**31))
    return JsonResponse(
        {"blocks": drawn, "older": older and member.org.url("session-older", id, older)}
    )


@member_view
@require_GET
def whole_tool_call(request: HttpRequest, member: Member, id: str, seq: int) -> HttpResponse:
    event = get_or_refuse(
        conversations.access_session(member, id).events.all(), seq=seq, kind="tool"
    )
    return render(request, "sessions/tool_drawer.html", {"data": event.data})


@member_view
@require_GET
def changes(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    session = conversations.access_session(member, id)
    context: dict[str, Any] = {"session": session, "may_push": worktrees.may_push(session)}
    try:
        context["changes"] = worktrees.changes(session)
    except (Conflict, Unavailable) as problem:
        context["problem"] = str(problem)
    return render(request, "sessions/changes.html", context)


@member_view
@require_GET
def export_markdown(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    session = conversations.access_session(member, id)
    name = f"{slugify(session.conversation.title)[:60] or session.pk}.md"
    return HttpResponse(
        export.as_markdown(session),
        content_type="text/markdown; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )


@member_view
@require_GET
def download(request: HttpRequest, member: Member, id: str) -> HttpResponseBase:
    return files.respond(get_or_refuse(File.objects.visible_to(member), pk=id))
