from django.apps import AppConfig


class ActionsConfig(AppConfig):
    name = "triggers.actions"

    def ready(self) -> None:
        from triggers.actions import actions
        from triggers.checks import seams

        seams.users["actions"] = actions.using
