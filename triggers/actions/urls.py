from django.urls import path

from triggers.actions import run_views, views

urlpatterns = [
    path("agents/<name>/quick-actions", views.action_list, name="agent-actions"),
    path("agents/<name>/new-quick-action", views.create, name="new-action"),
    path("quick-actions/<name>", views.edit, name="action"),
    path("quick-actions/<name>/remove", views.remove, name="action-remove"),
    path("quick-actions/<name>/run", run_views.run, name="action-run"),
    path("quick-actions/<name>/records/<field>", run_views.record_list, name="action-records"),
    path("quick-actions/<name>/transcribe", run_views.transcribe, name="action-transcribe"),
    path("settings/transcription", views.transcription, name="transcription"),
    path("settings/transcription/test", views.test_transcription, name="transcription-test"),
    path("settings/transcription/remove", views.remove_transcription, name="transcription-remove"),
]
