from django.urls import path

from triggers.responsibilities import views

urlpatterns = [
    path("agents/<name>/responsibilities", views.of_agent, name="agent-responsibilities"),
    path("agents/<name>/responsibilities/new", views.create, name="new-responsibility"),
    path("responsibilities/<name>", views.overview, name="responsibility"),
    path("responsibilities/<name>/settings", views.edit, name="responsibility-settings"),
    path("responsibilities/<name>/act", views.act, name="responsibility-act"),
]
