from datetime import datetime

from ninja import Router
from pydantic import BaseModel, Field

from agentconsole.overview import costs, work
from orgs.access import ApiRequest
from sessions.models import Session
from triggers.usage.figures import Figures
from triggers.usage.models import Terms

router = Router(tags=["Organisation"])


class OverviewSession(BaseModel):
    id: str
    agent: str
    title: str
    state: str
    updated_at: datetime


class OverviewFailure(OverviewSession):
    layer: str
    message: str


class OverviewOut(BaseModel):
    waiting: list[work.Waiting] = Field(description=f"Up to {work.MAX_LISTED} of each kind.")
    live: list[OverviewSession] = Field(description=f"The latest {work.MAX_LISTED}.")
    failed: list[OverviewFailure] = Field(
        description=f"The latest {work.MAX_LISTED} of the last {work.FAILED_DAYS} days."
    )
    today: Figures
    lately: Figures = Field(description=f"The last {costs.DAYS} days.")


def show(session: Session) -> OverviewSession:
    return OverviewSession(
        id=session.pk,
        agent=session.agent.name,
        title=session.conversation.title,
        state=session.state,
        updated_at=session.updated_at,
    )


@router.get("overview", response=OverviewOut)
def get_overview(request: ApiRequest) -> OverviewOut:
    """What waits for you, the live and the failed sessions that you can read, and all use."""
    member = request.auth
    spent = costs.of(member, Terms.of(member.org_id))
    return OverviewOut(
        waiting=work.waiting_for(member),
        live=[show(session) for session in work.live(member)[: work.MAX_LISTED]],
        failed=[
            OverviewFailure(**dict(show(one.session)), layer=one.layer, message=one.message)
            for one in work.failures(member)
        ],
        today=spent.today,
        lately=spent.total,
    )
