from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('orgs', '0002_operations'),
    ]

    operations = [
        migrations.AddIndex(
            model_name='auditentry',
            index=models.Index(fields=['org', 'actor'], name='orgs_audite_org_id_965344_idx'),
        ),
        migrations.AddIndex(
            model_name='auditentry',
            index=models.Index(fields=['org', 'action'], name='orgs_audite_org_id_f0a415_idx'),
        ),
    ]
