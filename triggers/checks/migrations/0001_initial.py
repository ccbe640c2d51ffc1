import core.ids
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('agent_sessions', '0009_standing_jobs'),
        ('agents', '0006_former_urls'),
        ('orgs', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Check',
            fields=[
                ('sealed_secrets', models.TextField(blank=True, editable=False)),
                ('id', models.CharField(default=core.ids.new_id, editable=False, max_length=16, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=64, validators=[django.core.validators.RegexValidator('^[A-Za-z0-9][A-Za-z0-9._-]*\\Z', 'Use letters, digits, dots, dashes and underscores, and start with a letter or digit.')])),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('removed_at', models.DateTimeField(blank=True, null=True)),
                ('schema', models.JSONField()),
                ('validator', models.TextField(blank=True, validators=[django.core.validators.MaxLengthValidator(32000)])),
                ('validator_seconds', models.IntegerField(default=60, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(600)])),
                ('tries', models.IntegerField(default=3, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(10)])),
                ('keeps_script', models.BooleanField(default=False)),
                ('confirm', models.CharField(choices=[('always', 'Always'), ('disputed', 'If it is in doubt'), ('never', 'Never')], default='always', max_length=16)),
                ('outbound_url', models.CharField(blank=True, max_length=1000)),
                ('agent', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='checks', to='agents.agent')),
                ('created_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('next_agent', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='agents.agent')),
                ('org', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='orgs.organisation')),
                ('second_agent', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='agents.agent')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Result',
            fields=[
                ('id', models.CharField(default=core.ids.new_id, max_length=16, primary_key=True, serialize=False)),
                ('schema', models.JSONField()),
                ('state', models.CharField(choices=[('awaited', 'Awaited'), ('passed', 'Passed'), ('failed', 'Failed')], db_index=True, default='awaited', max_length=16)),
                ('value', models.JSONField(null=True)),
                ('input_faults', models.JSONField(default=list)),
                ('by_script', models.BooleanField(default=False)),
                ('tries', models.IntegerField(default=0)),
                ('reason', models.TextField(blank=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('ended_at', models.DateTimeField(null=True)),
                ('org', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='orgs.organisation')),
                ('result_check', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='results', to='checks.check')),
                ('second_to', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='second', to='checks.result')),
                ('session', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='results', to='agent_sessions.session')),
                ('turn', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='agent_sessions.turn')),
            ],
        ),
        migrations.AddConstraint(
            model_name='check',
            constraint=models.UniqueConstraint(condition=models.Q(('removed_at', None)), fields=('org', 'name'), name='one_check_per_name'),
        ),
    ]
