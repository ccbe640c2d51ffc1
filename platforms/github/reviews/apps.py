from django.apps import AppConfig


class ReviewsConfig(AppConfig):
    name = "platforms.github.reviews"
    label = "github_reviews"

    def ready(self) -> None:
        from platforms import delivery, events
        from platforms.github.happenings import RerunAsked
        from platforms.github.reviews import checks, lifecycle, posting, reruns, tool
        from platforms.github.tools import (
            awaiting,
            backlog,
            issues,
            published,
            pulls,
            releases,
            writes,
        )
        from sessions import seams

        seams.tools |= {tool.NAME: tool.TOOL} | pulls.TOOLS | issues.TOOLS | releases.TOOLS
        seams.tools |= published.TOOLS | awaiting.TOOLS | backlog.TOOLS
        writes.kinds |= {tool.NAME: posting.KIND} | pulls.KINDS | issues.KINDS | releases.KINDS
        writes.kinds |= backlog.KINDS
        # The agent is told of a write that is given up, so its transcript needs no notice.
        seams.platforms[writes.PLATFORM] = seams.Platform(writes.deliver, describe=lambda row: "")
        seams.undelivered_hooks[writes.PLATFORM] = writes.give_up

        seams.briefings["reviews"] = tool.briefing
        seams.after_turn_hooks["reviews"] = lifecycle.after_turn
        seams.stop_hooks["reviews"] = lifecycle.stopped
        seams.continue_hooks["reviews"] = lifecycle.reopen
        delivery.errands[checks.KIND] = checks.deliver
        events.happening_handlers.setdefault(RerunAsked, []).append(reruns.rerun)
