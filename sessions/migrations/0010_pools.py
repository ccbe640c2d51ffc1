
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('agent_sessions', '0009_standing_jobs'),
        ('agents', '0006_former_urls'),
    ]

    operations = [
        migrations.AddField(
            model_name='session',
            name='moved_from',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='agents.machine'),
        ),
        migrations.AddField(
            model_name='session',
            name='unpushed',
            field=models.TextField(null=True),
        ),
        migrations.AlterField(
            model_name='session',
            name='machine',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='agents.machine'),
        ),
    ]
