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
        ('triggers', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Project',
            fields=[
                ('trigger_ptr', models.OneToOneField(auto_created=True, on_delete=django.db.models.deletion.CASCADE, parent_link=True, primary_key=True, serialize=False, to='triggers.trigger')),
                ('folder', models.CharField(blank=True, max_length=200, validators=[django.core.validators.RegexValidator('^\\w[\\w.-]*(/\\w[\\w.-]*)*\\Z', 'Give a folder in the repository, such as projects/atlas.')])),
                ('timezone', models.CharField(default='UTC', max_length=64)),
                ('spoken_names', models.CharField(blank=True, max_length=200)),
                ('listen_seconds', models.IntegerField(default=120, validators=[django.core.validators.MinValueValidator(10), django.core.validators.MaxValueValidator(3600)])),
                ('repository', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='agents.repository')),
            ],
            bases=('triggers.trigger',),
        ),
        migrations.CreateModel(
            name='Meeting',
            fields=[
                ('id', models.CharField(default=core.ids.new_id, max_length=16, primary_key=True, serialize=False)),
                ('era', models.IntegerField()),
                ('was_open', models.BooleanField()),
                ('title', models.CharField(max_length=120)),
                ('date', models.DateField()),
                ('key', models.CharField(max_length=64, unique=True)),
                ('text', models.TextField(blank=True)),
                ('path', models.CharField(blank=True, max_length=500)),
                ('is_live', models.BooleanField(db_index=True, default=False)),
                ('size', models.IntegerField(default=0)),
                ('heard_until', models.BigIntegerField(default=0)),
                ('created_at', models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ('created_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('listener', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='agent_sessions.session')),
                ('place', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='agent_sessions.place')),
                ('push', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='agent_sessions.call')),
                ('run', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='triggers.run')),
                ('session', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='agent_sessions.session')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='meetings', to='meetings.project')),
            ],
        ),
        migrations.CreateModel(
            name='Caption',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('speech', 'Speech'), ('answer', 'Answer'), ('notice', 'Notice')], default='speech', max_length=8)),
                ('speaker', models.CharField(blank=True, max_length=100)),
                ('text', models.TextField()),
                ('key', models.CharField(blank=True, max_length=100)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('meeting', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='captions', to='meetings.meeting')),
            ],
            options={
                'constraints': [models.UniqueConstraint(condition=models.Q(('key', ''), _negated=True), fields=('meeting', 'key'), name='captioned_once')],
            },
        ),
    ]
