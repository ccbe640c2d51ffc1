from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agent_sessions", "0011_pool_moves"),
        ("agents", "0008_pool_moves"),
        ("orgs", "0002_operations"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                fields=["place", "updated_at"], name="agent_sessi_place_i_b26718_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["updated_at"], name="agent_sessi_updated_2b9478_idx"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["org", "created_at"], name="agent_sessi_org_id_473469_idx"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["state", "updated_at"], name="agent_sessi_state_41ea02_idx"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["agent", "updated_at"], name="agent_sessi_agent_i_2f889b_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["agent", "created_at"], name="agent_sessi_agent_i_3a60a9_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["conversation", "agent", "created_at"],
                name="agent_sessi_convers_81ec7f_idx",
            ),
        ),
    ]
