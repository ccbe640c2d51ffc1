from django.apps import AppConfig


class TriggersConfig(AppConfig):
    name = "platforms.github.triggers"
    label = "github_triggers"

    def ready(self) -> None:
        from platforms import events, receiving
        from platforms.github import TRAITS, happenings
        from platforms.github.triggers import handlers, mentions, merges, resuming, telling
        from sessions import seams

        handled = events.happening_handlers
        handled.setdefault(happenings.PullChanged, []).append(handlers.pull_changed)
        handled[happenings.PullChanged].append(merges.announce)
        handled.setdefault(happenings.IssueOpened, []).append(handlers.issue_opened)
        handled.setdefault(happenings.Labelled, []).append(handlers.labelled)
        handled.setdefault(happenings.Released, []).append(handlers.released)
        handled.setdefault(happenings.Pushed, []).append(handlers.pushed)
        handled.setdefault(happenings.CheckFailed, []).append(resuming.check_failed)
        handled.setdefault(happenings.Reviewed, []).append(resuming.reviewed)
        receiving.doormen[TRAITS.name] = mentions.doorman
        seams.briefings["repository triggers"] = mentions.briefing
        seams.after_turn_hooks["repository triggers"] = telling.after_turn
