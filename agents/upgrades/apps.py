from django.apps import AppConfig


class UpgradesConfig(AppConfig):
    name = "agents.upgrades"

    def ready(self) -> None:
        from agents.upgrades import release

        release.build()  # Now, since the files may be replaced while the server runs.
