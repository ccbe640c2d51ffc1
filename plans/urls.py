from django.urls import path

from plans import content_views, views

urlpatterns = [
    path("plans", views.plan_list, name="plans"),
    path("new-plan", views.create, name="new-plan"),
    path("plans/<name>", content_views.graph, name="plan"),
    path("plans/<name>/scoreboard", content_views.scoreboard, name="plan-scoreboard"),
    path("plans/<name>/punch-list", content_views.gaps, name="plan-gaps"),
    path("plans/<name>/groups", content_views.groups, name="plan-groups"),
    path("plans/<name>/analysis", content_views.documents, name="plan-documents"),
    path("plans/<name>/analysis/<document>", content_views.download, name="plan-document"),
    path("plans/<name>/stories/<id>", content_views.story, name="plan-story"),
    path("plans/<name>/files/<path:path>", content_views.file, name="plan-file"),
    path("plans/<name>/settings", views.edit, name="plan-settings"),
    path("plans/<name>/refresh", views.refresh, name="plan-refresh"),
    path("plans/<name>/remove", views.remove, name="plan-remove"),
]
