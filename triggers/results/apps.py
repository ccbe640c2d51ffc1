from django.apps import AppConfig


class ResultsConfig(AppConfig):
    name = "triggers.results"

    def ready(self) -> None:
        from triggers.checks import seams
        from triggers.results import decisions, reviews

        seams.settled["results"] = reviews.after_settling
        seams.rechecked["results"] = decisions.after_validation
