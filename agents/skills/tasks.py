from datetime import timedelta

from celery import shared_task
from django.utils import timezone

from agents.skills import bundled, checks, sync
from agents.skills.models import Enabled, Library

AUDIT_EVERY = timedelta(weeks=1)


@shared_task
def sync_due() -> None:
    sync.run_due()


@shared_task
def audit_due() -> None:
    """Weekly, and when one of a library's agents has been removed."""
    bundled.update_all()
    stale = Library.objects.filter(removed_at=None, audited_at__lt=timezone.now() - AUDIT_EVERY)
    orphaned = Enabled.objects.filter(agent__removed_at__isnull=False)
    left = list(Library.objects.filter(pk__in=orphaned.values("library")))
    orphaned.filter(library__in=left).delete()
    for library in {*stale, *left}:
        checks.run_both(library)


@shared_task
def prepare_resolvers() -> None:
    """For hundreds of new skills the first lookup takes seconds, and no agent should wait."""
    just_now = timezone.now() - timedelta(minutes=1)
    for library in Library.objects.filter(removed_at=None, head__created_at__gt=just_now):
        checks.resolver_for(library).resolve("a first task")
