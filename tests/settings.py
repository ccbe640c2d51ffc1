"""Settings for tests and checks, which must never touch the real data folder."""

import atexit
import logging
import os
import shutil
import tempfile

from tests import size

for name in [name for name in os.environ if name.startswith("AGENTCONSOLE_")]:
    if not name.startswith("AGENTCONSOLE_TEST_"):
        del os.environ[name]
for name in ("DATABASE_URL", "REDIS_URL"):
    os.environ.pop(name, None)
os.environ["AGENTCONSOLE_DATA"] = tempfile.mkdtemp(prefix="agentconsole-")
os.environ["AGENTCONSOLE_ALLOWED_NETWORKS"] = "127.0.0.1"
os.environ["AGENTCONSOLE_EMBEDDING_MODEL"] = "none"
atexit.register(shutil.rmtree, os.environ["AGENTCONSOLE_DATA"], ignore_errors=True)
os.environ.update(size.variables())
atexit.register(logging.disable)  # Redis ends before the thread that would report its absence.

from agentconsole.settings import *  # noqa: E402, F403

WHITENOISE_AUTOREFRESH = True  # Otherwise each new client lists all the static files.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if not size.SCALED:
    # Django's default for SQLite, which pytest-django assumes only of Django's own backend.
    DATABASES["default"]["TEST"] = {"NAME": ":memory:"}  # noqa: F405
