"""Plugs the cards into the layers below."""

from functools import partial

import approvals.seams
from approvals import email, notifications, telling
from approvals.proposals import telling as proposals
from approvals.questions import rounds
from platforms import catalogue, dms
from platforms.cards import approval, notification, proposal, question, refusal
from sessions import seams


def is_tracker(platform: str) -> bool:
    traits = catalogue.platforms().get(platform)
    return traits is not None and not traits.has_directs


def register() -> None:
    approvals.seams.couriers[approvals.seams.DM] = approvals.seams.Courier(
        dms.send_each, dms.redraw, is_tracker
    )
    for kind in (telling.CARD, telling.REMINDER):
        dms.kinds[kind] = dms.Kind(
            partial(approval.draw, kind), approval.click, partial(telling.card_failed, kind)
        )
    dms.kinds[rounds.CARD] = dms.Kind(
        question.draw, question.click, rounds.card_failed, question.reply
    )
    dms.kinds[proposals.CARD] = dms.Kind(proposal.draw, proposal.click, proposals.card_failed)
    dms.kinds[refusal.CARD] = dms.Kind(refusal.draw, refusal.click, refusal.card_failed)
    dms.kinds[notifications.CARD] = dms.Kind(
        notification.draw, refusal.click, notifications.card_failed
    )
    email.writers[refusal.CARD] = refusal.write_mail
    seams.undelivered_hooks[refusal.CARD] = refusal.note
