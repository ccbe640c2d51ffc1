
import agents.models
import core.ids
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('agents', '0006_former_urls'),
        ('auth', '0012_alter_user_first_name_max_length'),
        ('orgs', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='agent',
            name='labels',
            field=models.JSONField(blank=True, default=list, validators=[agents.models.check_labels]),
        ),
        migrations.AddField(
            model_name='machine',
            name='absent_seconds',
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name='machine',
            name='drained_for',
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name='machine',
            name='draining',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='machine',
            name='gone_at',
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name='machine',
            name='joined_by',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='machine',
            name='labels',
            field=models.JSONField(blank=True, default=list, validators=[agents.models.check_labels]),
        ),
        migrations.AlterField(
            model_name='agent',
            name='machine',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='agents', to='agents.machine'),
        ),
        migrations.CreateModel(
            name='Pool',
            fields=[
                ('sealed_secrets', models.TextField(blank=True, editable=False)),
                ('id', models.CharField(default=core.ids.new_id, editable=False, max_length=16, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=64, validators=[django.core.validators.RegexValidator('^[A-Za-z0-9][A-Za-z0-9._-]*\\Z', 'Use letters, digits, dots, dashes and underscores, and start with a letter or digit.')])),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('removed_at', models.DateTimeField(blank=True, null=True)),
                ('labels', models.JSONField(blank=True, default=list, validators=[agents.models.check_labels])),
                ('description', models.CharField(blank=True, max_length=200)),
                ('capacity', models.IntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100000)])),
                ('machine_max_turns', models.IntegerField(default=4, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(1000)])),
                ('failover_seconds', models.IntegerField(blank=True, default=1800, null=True, validators=[django.core.validators.MinValueValidator(30), django.core.validators.MaxValueValidator(2592000)])),
                ('expiry_seconds', models.IntegerField(default=300, validators=[django.core.validators.MinValueValidator(30), django.core.validators.MaxValueValidator(2592000)])),
                ('created_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('org', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='orgs.organisation')),
            ],
            options={
                'permissions': [('use_pool', 'Can run agents on pool'), ('join_pool', 'Can put machines into pool')],
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='agent',
            name='pool',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='agents', to='agents.pool'),
        ),
        migrations.AddField(
            model_name='machine',
            name='pool',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='machines', to='agents.pool'),
        ),
        migrations.CreateModel(
            name='PoolGroupGrant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('content_object', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='agents.pool')),
                ('group', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.group')),
                ('permission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='PoolToken',
            fields=[
                ('id', models.CharField(default=core.ids.new_id, editable=False, max_length=16, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=64, validators=[django.core.validators.RegexValidator('^[A-Za-z0-9][A-Za-z0-9._-]*\\Z', 'Use letters, digits, dots, dashes and underscores, and start with a letter or digit.')])),
                ('digest', models.CharField(editable=False, max_length=64, unique=True)),
                ('labels', models.JSONField(blank=True, default=list, validators=[agents.models.check_labels])),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('expires_at', models.DateTimeField(blank=True, null=True)),
                ('used_at', models.DateTimeField(blank=True, null=True)),
                ('revoked_at', models.DateTimeField(blank=True, null=True)),
                ('created_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('pool', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to='agents.pool')),
            ],
        ),
        migrations.AddField(
            model_name='machine',
            name='enrolled_with',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='machines', to='agents.pooltoken'),
        ),
        migrations.CreateModel(
            name='PoolUserGrant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('content_object', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='agents.pool')),
                ('permission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddConstraint(
            model_name='pool',
            constraint=models.UniqueConstraint(condition=models.Q(('removed_at', None)), fields=('org', 'name'), name='one_pool_per_name'),
        ),
        migrations.AlterUniqueTogether(
            name='poolgroupgrant',
            unique_together={('group', 'permission', 'content_object')},
        ),
        migrations.AlterUniqueTogether(
            name='poolusergrant',
            unique_together={('user', 'permission', 'content_object')},
        ),
    ]
