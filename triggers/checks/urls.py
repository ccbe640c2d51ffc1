from django.urls import path

from triggers.checks import views

urlpatterns = [
    path("agents/<name>/checks", views.check_list, name="checks"),
    path("agents/<name>/checks/new", views.create, name="checks-new"),
    path("checks/<name>", views.overview, name="check"),
    path("checks/<name>/start", views.start, name="check-start"),
    path("checks/<name>/settings", views.edit, name="check-settings"),
    path("checks/<name>/test", views.test, name="check-test"),
    path("checks/<name>/secret", views.renew_secret, name="check-secret"),
    path("checks/<name>/remove", views.remove, name="check-remove"),
    path("checks/<name>/scripts", views.script_list, name="check-scripts"),
    path("checks/<name>/scripts/<id>/share", views.share_script, name="check-script-share"),
    path("checks/<name>/scripts/<id>/forget", views.forget_script, name="check-script-forget"),
]
