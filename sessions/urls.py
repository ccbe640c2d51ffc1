from django.urls import path

from sessions import action_views, pool_views, views

urlpatterns = [
    path("sessions", views.session_list, name="sessions"),
    path("new-session", views.new_session, name="new-session"),
    path("sessions/<id>", views.session_page, name="session"),
    path("sessions/<id>/older/<int:before>", views.older_blocks, name="session-older"),
    path("sessions/<id>/events/<int:seq>", views.whole_tool_call, name="session-tool"),
    path("sessions/<id>/changes", views.changes, name="session-changes"),
    path("sessions/<id>/export", views.export_markdown, name="session-export"),
    path("files/<id>", views.download, name="file"),
    path("start-session", action_views.start, name="start-session"),
    path("sessions/<id>/messages", action_views.send, name="session-send"),
    path("sessions/<id>/stop", action_views.stop, name="session-stop"),
    path("sessions/<id>/continue", action_views.go_on, name="session-continue"),
    path("sessions/<id>/resume", action_views.resume, name="session-resume"),
    path("sessions/<id>/push", action_views.push, name="session-push"),
    path("sessions/<id>/terminal", action_views.open_terminal, name="session-terminal"),
    path("sessions/<id>/take-back", action_views.close_terminal, name="session-take-back"),
    path("sessions/<id>/move", pool_views.move, name="session-move"),
    path("pools/<name>", pool_views.overview, name="pool"),
    path("sessions/<id>/rename", action_views.rename, name="session-rename"),
    path("sessions/<id>/delete", action_views.delete, name="session-delete"),
]
