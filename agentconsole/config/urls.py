from django.urls import path

from agentconsole.config import views

urlpatterns = [
    path("settings/configuration", views.configuration, name="configuration"),
    path("settings/configuration.yaml", views.download, name="configuration-download"),
    path("agents/<name>/history", views.versions, name="agent-versions"),
    path("agents/<name>/history/<int:number>", views.version, name="agent-version"),
    path("agents/<name>/history/<int:number>/roll-back", views.roll_back, name="agent-roll-back"),
]
