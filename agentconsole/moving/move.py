"""The whole move is one transaction on PostgreSQL. SQLite is only read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import django
from django.conf import settings
from django.db import IntegrityError, connection
from django.db.migrations.executor import MigrationExecutor

from agentconsole import data, database, database_url
from agentconsole.data import StartError
from agentconsole.moving import tables

# Installed only while a sign-in provider is set, which this command's shell need not know.
OPTIONAL_APP = "social_django"
# SQLite's own tables, and the search indexes with FTS5's tables for them.
NOT_COPIED = ("sqlite_", "passage_index", "knowledge_words")


def run(folder: Path) -> None:
    file, url = folder / data.DATABASE_FILE, database_url.given()
    if not url:
        raise StartError("Set DATABASE_URL to the empty PostgreSQL database to move to.")
    name = database_url.describe(url)
    if not file.is_file():
        raise StartError(f"There is no database in {folder}. Name the data folder with --data.")
    from agentconsole import postgres

    with stopped(folder), reading(file) as source, postgres.alone(url) as present:
        if present:
            raise StartError(f"Nothing was moved: {name} already holds an installation.")
        try:
            count = move(source)
        except IntegrityError as error:
            raise StartError(f"Nothing was moved. {file} is inconsistent: {error}") from None
    data.write_private(folder / database.MOVED_FILE, name)
    print(
        f"Moved {count:,} rows to {name}, and compared each with its original.\n"
        f"Start the server with this DATABASE_URL on {folder}, which still has the key and the "
        f"files. {file.name} is unchanged."
    )


@contextmanager
def stopped(folder: Path) -> Iterator[None]:
    with (folder / "server.lock").open("a") as lock:
        if not data.took_lock(lock):
            raise StartError(f"A server is running on {folder}. Stop it first.")
        yield


@contextmanager
def reading(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as source:
            yield source
    except sqlite3.Error as error:
        raise StartError(f"Nothing was moved: cannot read {file}: {error}.") from None


def move(source: sqlite3.Connection) -> int:
    version = source.execute("PRAGMA data_version").fetchone()
    applied = set(source.execute("SELECT app, name FROM django_migrations"))
    set_up_django(with_optional_app=any(app == OPTIONAL_APP for app, _ in applied))
    executor = MigrationExecutor(connection)
    models = database.stored_models(executor, include_auto_created=True)
    check_version(applied, executor)
    check_whole(source, models)
    # Indexes and foreign keys are made as the editor ends, which is quicker than row by row.
    with connection.schema_editor() as editor, connection.borrowed() as target:  # type: ignore[attr-defined]
        target.execute(
            "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0"
        )
        database.create_tables(editor, executor)
        count = sum(tables.copy(source, target, model) for model in models)
        index_for_search()
        if source.execute("PRAGMA data_version").fetchone() != version:
            raise StartError("Nothing was moved: another command changed the database meanwhile.")
        editor.deferred_sql += [
            f'ANALYZE "{table}"' for table in connection.introspection.table_names()
        ]
    return count


def set_up_django(with_optional_app: bool) -> None:
    always = [app for app in settings.INSTALLED_APPS if app != OPTIONAL_APP]
    settings.INSTALLED_APPS = [*always, OPTIONAL_APP] if with_optional_app else always
    django.setup()


def check_version(applied: set[tuple[str, str]], executor: MigrationExecutor) -> None:
    from agentconsole.operations import starting

    if starting.unknown(executor.loader, applied):
        raise StartError("Nothing was moved: a later version of agentconsole wrote this database.")
    if executor.loader.graph.nodes.keys() - applied:
        raise StartError(
            "Nothing was moved: an earlier version of agentconsole wrote this database. "
            "Start and stop this version once without DATABASE_URL, which brings it up to date."
        )


def check_whole(source: sqlite3.Connection, models: list[Any]) -> None:
    from agentconsole.operations import starting

    known = {model._meta.db_table for model in models}
    for (table,) in source.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table'"
    ).fetchall():
        if table == starting.RESTORED:
            raise StartError(
                "Nothing was moved: this data has just been restored. "
                "Start and stop the server once without DATABASE_URL."
            )
        if table not in known and not table.startswith(NOT_COPIED):
            raise StartError(f"Nothing was moved: the table {table} is not one of agentconsole's.")


def index_for_search() -> None:
    from knowledge import index
    from knowledge import models as knowledge
    from sessions import models as sessions
    from sessions import word_index

    for model, add in ((sessions.Passage, word_index.add), (knowledge.Passage, index.index_words)):
        last = 0
        while passages := list(model.objects.filter(pk__gt=last).order_by("pk")[:200]):
            add(passages)  # type: ignore[arg-type]
            last = passages[-1].pk
