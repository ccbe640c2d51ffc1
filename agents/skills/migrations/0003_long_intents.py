from django.db import migrations

from core.migrating import RunSQLOn

# An entry of a PostgreSQL index holds 2,704 bytes, and an intent may have 4,000.
BY_DIGEST = [
    "ALTER TABLE skills_evalcase DROP CONSTRAINT one_case",
    "CREATE UNIQUE INDEX one_case ON skills_evalcase (library_id, md5(intent))",
]


class Migration(migrations.Migration):

    dependencies = [('skills', '0002_bundled')]

    operations = [RunSQLOn('postgresql', BY_DIGEST)]
