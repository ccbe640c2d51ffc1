from functools import partial

from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import email, notifications, requests, telling
        from approvals.proposals import telling as proposal_cards
        from approvals.proposals import tool as propose
        from approvals.questions import pager, rounds, tool
        from sessions import seams

        seams.wire_handlers["permission_asked"] = requests.open_request
        seams.wire_handlers["permission_withdrawn"] = requests.withdraw_request
        seams.turn_end_hooks["approvals"] = requests.withdraw_all
        seams.platforms[email.PLATFORM] = seams.Platform(email.send)
        seams.approvers[seams.EDITORS] = seams.Approver(
            requests.open_for_call, requests.withdraw_for_call
        )
        for kind in (telling.CARD, telling.REMINDER):
            email.writers[kind] = partial(telling.write_mail, kind)

        seams.tools[propose.NAME] = propose.TOOL
        seams.general_briefings[propose.NAME] = propose.briefing
        seams.after_turn_hooks["proposals"] = proposal_cards.after_turn
        email.writers[proposal_cards.CARD] = proposal_cards.write_mail

        seams.tools[tool.NAME] = tool.TOOL
        seams.platforms[pager.PLATFORM] = seams.Platform(
            pager.deliver, describe=lambda row: "Calling the pager"
        )
        seams.undelivered_hooks[rounds.CARD] = rounds.mail_failed
        email.writers[notifications.CARD] = notifications.write_mail
        email.writers[rounds.CARD] = rounds.write_mail
