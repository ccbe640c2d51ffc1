from django.db import migrations

from core.migrating import RunSQLOn

INDEX = "CREATE VIRTUAL TABLE knowledge_words USING fts5(tokens, tokenize='ascii', detail=none)"
# SQLite drops a trigger with its table: a migration that alters Passage must add it again.
TRIGGER = (
    "CREATE TRIGGER knowledge_passage_deleted AFTER DELETE ON knowledge_passage "
    "BEGIN DELETE FROM knowledge_words WHERE rowid = old.id; END"
)
POSTGRES = [
    "CREATE TABLE knowledge_words ("
    "rowid bigint PRIMARY KEY REFERENCES knowledge_passage (id) ON DELETE CASCADE, "
    "tokens tsvector NOT NULL)",
    "CREATE INDEX knowledge_words_tokens ON knowledge_words USING gin (tokens) "
    "WITH (gin_pending_list_limit = 256)",
]


class Migration(migrations.Migration):

    dependencies = [('knowledge', '0001_initial')]

    operations = [RunSQLOn('sqlite', [INDEX, TRIGGER]), RunSQLOn('postgresql', POSTGRES)]
