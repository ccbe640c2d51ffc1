from django.urls import path

from triggers.results import views

urlpatterns = [
    path("results", views.result_list, name="results"),
    path("results/<id>", views.detail, name="result"),
    path("results/<id>/sheet", views.sheet, name="result-sheet"),
    path("results/<id>/confirm", views.confirm, name="result-confirm"),
    path("results/<id>/reject", views.reject, name="result-reject"),
    path("results/<id>/skip-opinion", views.skip_opinion, name="result-skip-opinion"),
    path("results/<id>/send-again", views.send_again, name="result-send-again"),
    path("results/<id>/download", views.download, name="result-download"),
    path("checks/<name>/test-webhook", views.test_webhook, name="check-test-webhook"),
]
