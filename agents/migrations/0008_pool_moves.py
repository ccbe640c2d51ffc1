from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0007_pools"),
    ]

    operations = [
        migrations.AddField(
            model_name="machine",
            name="is_given_up",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="machine",
            name="placed_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
    ]
