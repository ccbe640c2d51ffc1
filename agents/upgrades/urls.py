from django.urls import path

from agents.upgrades import daemon_views, views
from daemon import wire
from daemon.wire.upgrades import PACKAGES, SIGHTINGS

FILES = wire.FILES_PATH.lstrip("/")

urlpatterns = [
    path("upgrades", views.upgrade_list, name="upgrades"),
    path("new-upgrade", views.create, name="new-upgrade"),
    path("upgrades/<id>", views.overview, name="upgrade"),
    path("upgrades/<id>/cancel", views.cancel, name="upgrade-cancel"),
    path("upgrades/<id>/delete", views.delete, name="upgrade-delete"),
]

for_daemons = [
    path(f"{FILES}{PACKAGES}<sha256>", daemon_views.package),
    path(f"{FILES}{SIGHTINGS}<id>", daemon_views.sighting),
]
