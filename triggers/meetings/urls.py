from django.urls import path

from triggers.meetings import entrance, project_views, views

urlpatterns = [
    path("meetings", views.meeting_list, name="meetings"),
    path("new-meeting", views.add, name="new-meeting"),
    path("new-live-meeting", views.begin, name="new-live-meeting"),
    path("meetings/<id>", views.detail, name="meeting"),
    path("meetings/<id>/transcript", views.download, name="meeting-transcript"),
    path("meetings/<id>/captions", views.caption, name="meeting-caption"),
    path("meetings/<id>/end", views.end, name="meeting-end"),
    path("meetings/<id>/retry", views.retry, name="meeting-retry"),
    path("meetings/<id>/delete", views.delete, name="meeting-delete"),
    path("meeting-projects", project_views.project_list, name="projects"),
    path("new-meeting-project", project_views.create, name="new-project"),
    path("meeting-projects/<name>", project_views.detail, name="project"),
    path("meeting-projects/<name>/settings", project_views.edit, name="project-settings"),
    path("meeting-projects/<name>/secret", project_views.renew_secret, name="project-secret"),
    path("meeting-projects/<name>/remove", project_views.remove, name="project-remove"),
]
for_senders = [path("hooks/meetings/<slug:id>", entrance.receive, name="project-entrance")]
