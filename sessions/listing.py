"""Lists of the latest sessions and threads, at a cost that does not grow with their number.

To go from the newest back until a page is full is quick for someone who reads many. For someone who
reads few it would pass everything, so their list starts from their places instead.
"""

from typing import TypeVar

from django.db.models import Exists, Model, Q, QuerySet, Subquery

from agents.models import Agent
from core.planning import has_more_than, one_of_few
from orgs.compiled import per_role
from orgs.models import Member
from sessions.models import Conversation, Place, Session
from sessions.models.talk import memberships_of

M = TypeVar("M", bound=Model)

# Both ways cost the same at about the root of 50 times all sessions.
FEW = 2000


@per_role
def within_reach(member: Member) -> QuerySet[Conversation]:
    """All that `visible_to` could allow, and more. It never stands in for that."""
    edited = Agent.objects.edited_by(member)
    named = Place.staff.through.objects.filter(member=member.pk)
    places = Place.objects.filter(
        Q(pk__in=memberships_of(member).values("place"))
        | Q(kind=Place.Kind.PUBLIC)
        | Q(open_to_org=True)
        | Q(Q(Exists(edited)) | Q(pk__in=named.values("place")), kind=Place.Kind.EXTERNAL)
        | Q(editors_of__in=edited)
        | Q(seen_with__in=Agent.objects.visible_to(member)),
        org=member.org_id,
    )
    return Conversation.objects.filter(one_of_few("place", Subquery(places.values("pk"))))


def sessions_of(member: Member) -> QuerySet[Session]:
    """The same as `visible_to`."""
    visible, reach = Session.objects.visible_to(member), within_reach(member)
    if has_more_than(reach, FEW):
        return visible
    return visible.filter(one_of_few("conversation", reach))


def threads_of(member: Member) -> QuerySet[Conversation]:
    """The same as `visible_to`."""
    visible, reach = Conversation.objects.visible_to(member), within_reach(member)
    return visible if has_more_than(reach, FEW) else visible.filter(one_of_few("pk", reach))


def latest(rows: QuerySet[M], count: int) -> QuerySet[M]:
    """Chosen by id first: a join for what is shown would be made for every row that is passed."""
    ids = rows.order_by("-updated_at").values("pk")[:count]
    return rows.model._default_manager.filter(pk__in=ids).order_by("-updated_at")
