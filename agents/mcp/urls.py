from django.urls import path

from agents.mcp import agent_views, views

urlpatterns = [
    path("mcp-servers", views.server_list, name="mcp-servers"),
    path("new-mcp-server", views.create, name="new-mcp-server"),
    path("import-mcp-servers", views.import_servers, name="import-mcp-servers"),
    path("mcp-servers/<name>", views.overview, name="mcp-server"),
    path("mcp-servers/<name>/settings", views.edit, name="mcp-server-settings"),
    path("mcp-servers/<name>/access", views.access, name="mcp-server-access"),
    path("mcp-servers/<name>/act", views.act, name="mcp-server-act"),
    path("mcp-servers/<name>/enable", views.enable, name="mcp-server-enable"),
    path("mcp-servers/<name>/remove", views.remove, name="mcp-server-remove"),
    path("agents/<name>/tools", agent_views.tools, name="agent-tools"),
    path("agents/<name>/tools/<server>", agent_views.choose, name="agent-tools-server"),
    path("agents/<name>/tools/<server>/switch", agent_views.switch, name="agent-tools-switch"),
]
# One address for every organisation, since a provider has it on record.
outside_the_console = [path("oauth/mcp/callback", views.oauth_callback, name="mcp-oauth-callback")]
