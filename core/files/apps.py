from django.apps import AppConfig


class FilesConfig(AppConfig):
    name = "core.files"
    label = "shared_files"
