from django.urls import path

from plans.runs import views

urlpatterns = [
    path("plans/<name>/runs", views.run_list, name="plan-runs"),
    path("plans/<name>/new-run", views.start, name="new-plan-run"),
    path("plan-runs/<id>", views.run_page, name="plan-run"),
    path("plan-runs/<id>/settings", views.edit, name="plan-run-settings"),
    path("plan-runs/<id>/act", views.act, name="plan-run-act"),
    path("plan-runs/<id>/remove", views.remove, name="plan-run-remove"),
]
