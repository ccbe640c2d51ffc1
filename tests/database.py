"""The database of the tests' own process: made as a new installation's is, and quickly emptied.

Django's way runs every migration, and stores the permissions again after each test.
"""

import shutil
import sqlite3
from contextlib import closing
from functools import cache

from django.apps import apps
from django.conf import settings
from django.db import connection, transaction

LASTING = {"auth_permission", "django_content_type"}


def create():
    from agentconsole import database

    connection.close()
    if connection.vendor == "sqlite":  # On PostgreSQL, tests/settings.py has named a fresh one.
        connection.settings_dict["NAME"] = "file:tests?mode=memory&cache=shared"
        database.bring_up_to_date()


@cache
def tables():
    models = apps.get_models(include_auto_created=True)
    return sorted({model._meta.db_table for model in models if model._meta.managed} - LASTING)


def empty():
    """Foreign keys are checked at the commit, so the order does not matter."""
    statements = [f'DELETE FROM "{table}"' for table in tables()]
    with transaction.atomic(), connection.cursor() as cursor:
        for statement in statements if connection.vendor == "sqlite" else [";".join(statements)]:
            cursor.execute(statement)


def rows():
    """All that an SQLite database holds, for `put_back`."""
    run = connection.connection.execute
    return {table: run(f'SELECT * FROM "{table}"').fetchall() for table in tables()}


def put_back(kept):
    with transaction.atomic():
        for table, each in kept.items():
            if each:
                marks = ",".join("?" * len(each[0]))
                connection.connection.executemany(f'INSERT INTO "{table}" VALUES ({marks})', each)


def copy_to(folder):
    """Makes a data folder of this SQLite database, with its key and its files."""
    folder.mkdir()
    with closing(sqlite3.connect(folder / "db.sqlite3", isolation_level=None)) as copy:
        connection.connection.backup(copy)
        copy.execute("VACUUM")
    (folder / "secret.key").write_text(settings.SECRET_KEY)
    shutil.copytree(settings.DATA_FOLDER / "files", folder / "files")
