from django.urls import path

from agentconsole.jobs import views

urlpatterns = [
    path("templates/<key>", views.use, name="template"),
    path("templates/<key>/file", views.file, name="template-file"),
]
