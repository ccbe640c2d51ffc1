"""Which protocol a daemon and this server speak, and what is said when there is none."""

from agents.models import Machine, is_online
from agents.upgrades import release
from daemon import wire
from orgs import hints


def newest_of(hello: wire.Hello) -> int:
    return hello.protocol if hello.newest_protocol is None else hello.newest_protocol


def agreed(hello: wire.Hello) -> int | None:
    newest = min(newest_of(hello), wire.PROTOCOL)
    return newest if newest >= max(hello.protocol, wire.OLDEST_PROTOCOL) else None


def span(oldest: int, newest: int) -> str:
    return f"protocol {newest}" if oldest == newest else f"protocols {oldest} to {newest}"


def turn_away(machine: Machine, hello: wire.Hello) -> str:
    """The reason, for the daemon's terminal. The machine's page has it until a daemon is let in."""
    ours = release.manifest().version
    if newest_of(hello) < wire.OLDEST_PROTOCOL:
        fault, advice = "old", f"Install agentconsole {ours} on the machine, and start it again."
    else:
        fault, advice = "new", f"Upgrade the server, or install agentconsole {ours} on the machine."
    reason = (
        f"This daemon (version {hello.version[:50]}) is too {fault}: it speaks "
        f"{span(hello.protocol, newest_of(hello))}, and the server "
        f"{span(wire.OLDEST_PROTOCOL, wire.PROTOCOL)}. {advice}"
    )
    about = hello.model_dump(include={"version", "host", "platform"})
    # A stray old daemon says nothing about a machine on which another is at work.
    row = Machine.objects.filter(pk=machine.pk).exclude(is_online())
    if row.update(hello=machine.hello | about | {"refusal": reason}):
        hints.changed(machine.org_id, "machine")
    return reason
