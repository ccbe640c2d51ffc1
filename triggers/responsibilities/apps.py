from django.apps import AppConfig


class ResponsibilitiesConfig(AppConfig):
    name = "triggers.responsibilities"

    def ready(self) -> None:
        from sessions import seams
        from triggers.responsibilities import checks, questions

        seams.merge_hooks["responsibilities"] = checks.after_merge
        seams.tools[questions.NAME] = questions.TOOL
