from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('agent_sessions', '0008_github'),
    ]

    operations = [
        migrations.AddField(
            model_name='session',
            name='has_demands',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='session',
            name='is_read_only',
            field=models.BooleanField(default=False),
        ),
    ]
