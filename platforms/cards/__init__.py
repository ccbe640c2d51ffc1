"""The cards that members are sent: approvals, proposals, questions and word of a refused post."""
