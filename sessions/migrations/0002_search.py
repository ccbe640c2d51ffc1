from django.db import migrations

from core.migrating import RunSQLOn

# Words are cut and folded in core/words.py, so the tokenizer need only split at spaces.
INDEX = "CREATE VIRTUAL TABLE passage_index USING fts5(tokens, tokenize='ascii')"
# SQLite drops a trigger with its table: a migration that alters Passage must add it again.
TRIGGER = (
    "CREATE TRIGGER passage_deleted AFTER DELETE ON agent_sessions_passage "
    "BEGIN DELETE FROM passage_index WHERE rowid = old.id; END"
)
POSTGRES = [
    "CREATE TABLE passage_index ("
    "rowid bigint NOT NULL REFERENCES agent_sessions_passage (id) ON DELETE CASCADE, "
    'tokens text COLLATE "C" NOT NULL, lexemes tsvector NOT NULL)',
    "CREATE INDEX passage_index_rowid ON passage_index (rowid)",
    "CREATE INDEX passage_index_lexemes ON passage_index USING gin (lexemes) "
    "WITH (gin_pending_list_limit = 256)",
]


class Migration(migrations.Migration):

    dependencies = [('agent_sessions', '0001_initial')]

    operations = [RunSQLOn('sqlite', [INDEX, TRIGGER]), RunSQLOn('postgresql', POSTGRES)]
