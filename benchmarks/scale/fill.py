"""Fills a new data folder: `python -m benchmarks.scale.fill DATA SESSIONS [TURNS]`.

With TURNS, the admin also gets one session of that many turns.
"""

import random
import sys
from pathlib import Path

from agentconsole import cli, database


def fill(sessions: int, long_turns: int = 0) -> None:
    from django.apps import apps
    from django.core.management.color import no_style
    from django.db import connection, transaction
    from django.utils import timezone

    from benchmarks.scale import organisation
    from benchmarks.scale.history import History

    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA synchronous = OFF")
            cursor.execute("PRAGMA cache_size = -500000")
    dice = random.Random(0)
    with transaction.atomic():
        history = History(organisation.make(dice), dice)
    history.write(sessions, timezone.now())
    if long_turns:
        history.write_long_session(long_turns)
    with connection.cursor() as cursor:
        for sql in connection.ops.sequence_reset_sql(no_style(), list(apps.get_models())):
            cursor.execute(sql)
        if connection.vendor == "postgresql":
            cursor.execute("VACUUM ANALYZE")  # As its autovacuum would have done long ago.


if __name__ == "__main__":
    database.open_migrated(cli.use_folder(Path(sys.argv[1])))
    fill(*map(int, sys.argv[2:]))
