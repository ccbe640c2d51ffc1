from django.urls import path

from platforms.github.triggers import views

TRIGGER = "places/<int:place>/triggers/<id>"

urlpatterns = [
    path("places/<int:place>/new-trigger/<event>", views.create, name="repository-trigger-new"),
    path(TRIGGER, views.edit, name="repository-trigger"),
    path(f"{TRIGGER}/pause", views.pause, name="repository-trigger-pause"),
    path(f"{TRIGGER}/look", views.look, name="repository-trigger-look"),
    path(f"{TRIGGER}/remove", views.remove, name="repository-trigger-remove"),
    path("places/<int:place>/events", views.events, name="repository-events"),
    path("places/<int:place>/events/<int:id>/allow", views.allow, name="repository-event-allow"),
]
