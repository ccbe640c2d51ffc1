"""What the operator does to the whole installation goes into every organisation's audit log."""

from typing import Any

from orgs.members import OPERATOR
from orgs.models import AuditEntry, Organisation

BACKED_UP = "backup.made"


def record(action: str, **changes: Any) -> None:
    """It reads only ids, so it works on a database that is yet to be migrated."""
    AuditEntry.objects.bulk_create(
        AuditEntry(org_id=org, actor=OPERATOR, action=action, target=slug, changes=changes)
        for org, slug in Organisation.objects.values_list("pk", "slug")
    )
