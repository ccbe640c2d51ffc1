from django.apps import AppConfig


class ChecksConfig(AppConfig):
    name = "triggers.checks"

    def ready(self) -> None:
        from sessions import seams
        from triggers import triggers
        from triggers.checks import demands, lifecycle, rechecks, tools
        from triggers.checks.seams import users

        seams.tools |= tools.TOOLS
        seams.demanders[seams.CHECKS] = seams.Demander(
            asked_for=demands.asked_for,
            bind=demands.bind,
            amend=lifecycle.amend,
            reminds=lifecycle.reminds,
            conclude=lifecycle.conclude,
            is_half_way=lifecycle.is_half_way,
            value_of=demands.value_of,
        )
        seams.errand_senders["rechecks"] = seams.ErrandSender(rechecks.owed, rechecks.ended)
        seams.before_turn_hooks["checks"] = lifecycle.objection
        seams.continue_hooks["checks"] = demands.renew
        seams.stop_hooks["checks"] = lifecycle.stopped
        seams.wire_handlers["script_ran"] = lifecycle.script_ran
        users["triggers"] = triggers.users_of
