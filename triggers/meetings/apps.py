from django.apps import AppConfig


class MeetingsConfig(AppConfig):
    name = "triggers.meetings"

    def ready(self) -> None:
        from sessions import seams
        from triggers.meetings import filing, live

        seams.turn_delays["meetings"] = filing.delay
        seams.before_turn_hooks["meetings"] = filing.objection
        seams.after_turn_hooks["meetings"] = live.after_turn
