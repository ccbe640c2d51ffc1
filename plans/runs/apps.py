from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "plans.runs"
    label = "plan_runs"

    def ready(self) -> None:
        from plans import plans
        from plans.runs import cards, landing, progress, runs
        from sessions import seams

        seams.after_turn_hooks["plans"] = progress.after_turn
        seams.errand_senders["plans"] = seams.ErrandSender(landing.owed, progress.errand_ended)
        seams.relays[cards.RELAY] = seams.Relay(cards.allowed, progress.card_closed)
        plans.removing.connect(runs.check_none_under_way)
