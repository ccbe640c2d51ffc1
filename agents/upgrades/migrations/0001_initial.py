import core.ids
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('agents', '0007_pools'),
        ('orgs', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Upgrade',
            fields=[
                ('id', models.CharField(default=core.ids.new_id, editable=False, max_length=16, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('ended_at', models.DateTimeField(blank=True, null=True)),
                ('state', models.CharField(choices=[('running', 'Running'), ('done', 'Done'), ('halted', 'Halted'), ('cancelled', 'Cancelled')], default='running', max_length=16)),
                ('reason', models.TextField(blank=True)),
                ('version', models.CharField(max_length=100)),
                ('build', models.CharField(max_length=64)),
                ('sha256', models.CharField(max_length=64)),
                ('at_once', models.IntegerField(default=1, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100)])),
                ('drain_seconds', models.IntegerField(default=1800, validators=[django.core.validators.MinValueValidator(10), django.core.validators.MaxValueValidator(86400)])),
                ('start_seconds', models.IntegerField(default=60, validators=[django.core.validators.MinValueValidator(20), django.core.validators.MaxValueValidator(600)])),
                ('watch_seconds', models.IntegerField(default=30, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(600)])),
                ('created_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('org', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='orgs.organisation')),
            ],
        ),
        migrations.CreateModel(
            name='Package',
            fields=[
                ('upgrade', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='upgrades.upgrade')),
                ('content', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='Step',
            fields=[
                ('id', models.CharField(default=core.ids.new_id, editable=False, max_length=16, primary_key=True, serialize=False)),
                ('position', models.IntegerField()),
                ('state', models.CharField(choices=[('waiting', 'Waiting'), ('draining', 'Draining'), ('switching', 'Health check'), ('upgraded', 'Upgraded'), ('rolled_back', 'Rolled back'), ('failed', 'Failed'), ('skipped', 'Skipped')], default='waiting', max_length=16)),
                ('previous', models.CharField(blank=True, max_length=1100)),
                ('reason', models.TextField(blank=True)),
                ('output', models.TextField(blank=True)),
                ('waited_seconds', models.IntegerField(default=0)),
                ('offline_seconds', models.IntegerField(default=0)),
                ('changed_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('machine', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='agents.machine')),
                ('upgrade', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='steps', to='upgrades.upgrade')),
            ],
            options={
                'ordering': ['position'],
            },
        ),
        migrations.AddIndex(
            model_name='upgrade',
            index=models.Index(condition=models.Q(('ended_at', None)), fields=['org'], name='open_upgrades'),
        ),
        migrations.AddConstraint(
            model_name='step',
            constraint=models.UniqueConstraint(condition=models.Q(('state__in', ['waiting', 'draining', 'switching'])), fields=('machine',), name='one_open_upgrade_per_machine'),
        ),
    ]
