from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agent_sessions", "0010_pools"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="stay",
            field=models.IntegerField(default=1),
        ),
    ]
