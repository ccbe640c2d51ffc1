from django.apps import AppConfig


class PlatformsConfig(AppConfig):
    name = "platforms"

    def ready(self) -> None:
        from orgs import access
        from platforms import catalogue, delivery, dms, drafts, events, membership, support, unheard
        from platforms.cards import kinds
        from platforms.linear import seams as linear
        from platforms.rooms import rooms
        from sessions import seams, threads
        from sessions.models import ROOMS

        # A room's messages are our own rows, so recording a post is all that there is to do.
        seams.platforms[ROOMS] = seams.Platform(threads.record_post, rooms.thread_link)
        for name, traits in catalogue.platforms().items():
            keeps_talk = traits.has_history and traits.has_directs
            seams.platforms[name] = seams.Platform(
                delivery.deliver,
                delivery.link,
                delivery.describe,
                unheard.since if keeps_talk else None,
            )
        seams.after_turn_hooks["drafts"] = drafts.after_turn
        seams.turn_wait_hooks["drafts"] = drafts.after_turn
        events.click_handlers[drafts.STOP] = events.click_stop
        access.visit_hooks["membership"] = membership.visit
        seams.platforms[dms.PLATFORM] = seams.Platform(dms.deliver, describe=lambda row: "")
        seams.undelivered_hooks[dms.PLATFORM] = dms.give_up
        events.click_handlers[dms.PLATFORM] = dms.click
        kinds.register()
        support.register()
        linear.register()
