from django.apps import AppConfig


class SessionsConfig(AppConfig):
    name = "sessions"
    label = "agent_sessions"  # Django's own sign-in sessions have the plain label.

    def ready(self) -> None:
        from agents import machines
        from agents.agents import runtime_hooks
        from agents.mcp import catalogue
        from sessions import calls, failover, placing, pool_queue, posts, quotas, reach, seams
        from sessions.tools import agents, mcp, repositories, talk

        seams.after_turn_hooks["answer"] = posts.post_answer
        seams.after_turn_hooks["calls"] = calls.after_turn
        seams.before_turn_hooks["reach"] = reach.objection
        seams.tools |= agents.TOOLS | talk.TOOLS | repositories.TOOLS
        seams.relays[mcp.NAME] = mcp.RELAY
        runtime_hooks["quotas"] = quotas.runtime_changed
        machines.room_hooks["queue"] = pool_queue.start_after_commit
        machines.gone_hooks["sessions"] = failover.evacuate
        placing.offer_hooks["return"] = failover.welcome_back
        placing.offer_hooks["queue"] = pool_queue.offer
        seams.wire_handlers["unpushed"] = failover.note_unpushed
        catalogue.reserved.append(seams.tools)
