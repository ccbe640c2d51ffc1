from django.urls import URLPattern, URLResolver, include, path

from agentconsole import agent_access, agent_pages, call_graph, pages, palette
from agentconsole.api import api
from agentconsole.overview import views as overview
from agents.mcp.urls import outside_the_console
from agents.skills import hooks
from agents.upgrades.urls import for_daemons
from computers.daemon_views import report
from daemon import wire
from daemon.wire import desktops, skills, tokens
from platforms import inbox
from platforms.rooms.urls import for_guests
from sessions import daemon_views, gateway
from sessions.skills.daemon_views import bundle
from triggers.meetings.urls import for_senders as for_meeting_services
from triggers.webhooks.urls import for_senders

FILES = wire.FILES_PATH.lstrip("/")

console: list[URLPattern | URLResolver] = [
    path("", pages.home, name="home"),
    path("overview", overview.overview, name="overview"),
    path("overview/waiting", overview.waiting, name="waiting"),
    path("start", pages.guide, name="guide"),
    path("start/try", pages.try_starter, name="try-starter"),
    path("palette", palette.palette, name="palette"),
    path("search", pages.search_page, name="search"),
    path("agents", agent_pages.agent_list, name="agents"),
    path("agent-calls", call_graph.call_graph, name="agent-calls"),
    path("agents/<name>", agent_pages.agent_overview, name="agent"),
    path("agents/<name>/access", agent_access.overview, name="agent-access"),
    path("agents/<name>/access/edit", agent_access.edit, name="agent-access-edit"),
    path("", include("orgs.urls")),
    path("", include("agents.urls")),
    path("", include("agents.mcp.urls")),
    path("", include("agents.skills.urls")),
    path("", include("agents.upgrades.urls")),
    path("", include("sessions.urls")),
    path("", include("sessions.skills.urls")),
    path("", include("knowledge.library.urls")),
    path("", include("approvals.urls")),
    path("", include("knowledge.memory.urls")),
    path("", include("computers.urls")),
    path("", include("platforms.rooms.urls")),
    path("", include("platforms.console.urls")),
    path("", include("platforms.github.urls")),
    path("", include("platforms.github.triggers.urls")),
    path("", include("platforms.holds.urls")),
    path("", include("platforms.moderation.urls")),
    path("", include("triggers.schedules.urls")),
    path("", include("triggers.webhooks.urls")),
    path("", include("triggers.judgements.urls")),
    path("", include("triggers.gates.urls")),
    path("", include("triggers.usage.urls")),
    path("", include("triggers.checks.urls")),
    path("", include("triggers.results.urls")),
    path("", include("triggers.actions.urls")),
    path("", include("triggers.responsibilities.urls")),
    path("", include("triggers.meetings.urls")),
    path("", include("plans.urls")),
    path("", include("plans.runs.urls")),
    path("", include("agentconsole.config.urls")),
    path("", include("agentconsole.jobs.urls")),
]

urlpatterns = [
    path("api/v1/", api.urls),
    path("o/<str:org>/", include(console)),
    path("", include(for_guests)),
    path("", include(for_daemons)),
    path("", include(outside_the_console)),
    path("", include(for_senders)),
    path("", include(for_meeting_services)),
    path("hooks/connections/<id>", inbox.hook, name="platform-hook"),
    path("hooks/skills/<id>", hooks.pushed, name="library-hook"),
    path(wire.GATEWAY_PATH.lstrip("/"), gateway.endpoint),
    path("", include("orgs.entrance_urls")),
    *daemon_views.POOL_URLS,
    path(tokens.PATH.lstrip("/"), daemon_views.token),
    path(f"{FILES}history/<id>", daemon_views.history),
    path(f"{FILES}{skills.BUNDLES}<session_id>/<id>", bundle),
    path(f"{skills.LIBRARY_PATH.lstrip('/')}<id>", hooks.fetched),
    path(f"{FILES}<id>", daemon_views.attachment),
    path(f"{desktops.STEPS_PATH.lstrip('/')}<id>", report),
]

handler400 = "core.pages.unreadable"
handler404 = "core.pages.not_found"
handler500 = "core.pages.crashed"
