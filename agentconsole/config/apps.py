from django.apps import AppConfig
from django.db.models.signals import post_migrate, post_save


class ConfigConfig(AppConfig):
    name = "agentconsole.config"

    def ready(self) -> None:
        from agentconsole.config import recording

        post_save.connect(recording.follow, "orgs.AuditEntry")
        post_migrate.connect(recording.give_first_versions, self)
