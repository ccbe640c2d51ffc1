"""Where a quick action is run: in a new session, a session, a room or one of its threads."""

from dataclasses import dataclass

from agents.models import Agent
from core.errors import Forbidden, Invalid, get_or_refuse
from orgs.access import check_may_act
from orgs.models import Member
from sessions import conversations, places, waking
from sessions.models import Conversation, Place, Session
from triggers.actions import actions
from triggers.actions.models import Action


@dataclass(frozen=True)
class Target:
    """With none of these, it is a new direct conversation."""

    session: Session | None = None
    room: Place | None = None
    thread: Conversation | None = None

    @property
    def query(self) -> dict[str, str]:
        """What `find` needs to find it again."""
        if self.session:
            return {"session": self.session.pk}
        if self.thread:
            return {"thread": str(self.thread.pk)}
        return {"room": self.room.name} if self.room else {}

    @property
    def conversation(self) -> Conversation | None:
        """The one that goes on. As with a message, a retired direct session does not."""
        if self.session and (self.session.conversation.is_thread or not self.session.retired):
            return self.session.conversation
        return self.thread

    def obstacle(self, member: Member, agent: Agent) -> str:
        if self.session and self.session.agent_id != agent.pk:
            return "this session is another agent's"
        talk = self.conversation
        if talk is None or (talk.is_thread and not talk.is_current):
            place = talk.place if talk else self.room or Place(kind=Place.Kind.DIRECT)
            talk = Conversation(place=place, **place.readers_now())
        seat = waking.seat_of(agent, talk)
        return waking.refusal(waking.Author.person(member), agent, talk, seat)

    def check(self, member: Member, agent: Agent) -> None:
        check_may_act(member, "work with an agent")
        if why := self.obstacle(member, agent):
            raise Forbidden(f"{agent.name} cannot be asked here: {why}.")


def offered(
    member: Member, name: str, session: str, room: str, thread: int
) -> tuple[Action, Target]:
    """The action of that name and where it is to run, if the member may run it there."""
    action, target = actions.access(member, name), find(member, session, room, thread)
    target.check(member, action.agent)
    return action, target


def find(member: Member, session: str, room: str, thread: int) -> Target:
    if session:
        if room or thread:
            raise Invalid("Give a session, or a room or thread, but not both.", "session")
        return Target(session=conversations.access_session(member, session))
    if thread:
        rooms = places.rooms_of(member)
        within = Conversation.objects.visible_to(member).select_related("place")
        within = within.filter(place__in=rooms.filter(name=room) if room else rooms)
        return Target(thread=get_or_refuse(within, pk=thread))
    return Target(room=places.access_room(member, room) if room else None)
