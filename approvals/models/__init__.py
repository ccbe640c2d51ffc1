from approvals.models.notifications import Notification
from approvals.models.proposals import Proposal, ProposalLimits
from approvals.models.questions import Asked, Contacts, Question
from approvals.models.requests import Approval, Rule

__all__ = [
    "Approval",
    "Asked",
    "Contacts",
    "Notification",
    "Proposal",
    "ProposalLimits",
    "Question",
    "Rule",
]
