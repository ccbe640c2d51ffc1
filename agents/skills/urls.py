from django.urls import path

from agents.skills import agent_views, content_views, views

urlpatterns = [
    path("skills", views.library_list, name="skills"),
    path("new-library", views.create, name="new-library"),
    path("skills/<name>", views.overview, name="library"),
    path("skills/<name>/evals", views.evals, name="library-evals"),
    path("skills/<name>/audit", views.audit, name="library-audit"),
    path("skills/<name>/settings", views.edit, name="library-settings"),
    path("skills/<name>/webhook", views.webhook, name="library-webhook"),
    path("skills/<name>/act", views.act, name="library-act"),
    path("skills/<name>/remove", views.remove, name="library-remove"),
    path("skills/<name>/skills/<skill>", content_views.skill, name="skill"),
    path("skills/<name>/files/<path:path>", content_views.file, name="library-file"),
    path("skills/<name>/new-skill", content_views.new_skill, name="new-skill"),
    path("skills/<name>/write", content_views.write, name="library-write"),
    path("skills/<name>/remove-path", content_views.remove_path, name="library-remove-path"),
    path("skills/<name>/upload", content_views.upload, name="library-upload"),
    path("skills/<name>/versions", content_views.version_list, name="library-versions"),
    path("skills/<name>/versions/<int:which>", content_views.version, name="library-version"),
    path("skills/<name>/versions/<int:which>/files", content_views.download, name="library-files"),
    path("agents/<name>/skills", agent_views.overview, name="agent-skills"),
    path("agents/<name>/bundled-skills", agent_views.enable_bundled, name="agent-bundled-skills"),
    path("agents/<name>/skills/<library>", agent_views.choose, name="agent-library"),
    path("agents/<name>/skills/<library>/enable", agent_views.enable, name="agent-library-on"),
    path("agents/<name>/skills/<library>/disable", agent_views.disable, name="agent-library-off"),
]
