"""Operators set the variables in docs/server.md; nobody needs to edit this file."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import django_stubs_ext

from agentconsole import data, database_url, redis_url
from agentconsole.monitoring import configuration
from orgs import providers

django_stubs_ext.monkeypatch()

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

DATA_FOLDER = data.default_folder().resolve()
SECRET_KEY = data.prepare(DATA_FOLDER)
SECRET_KEY_FALLBACKS = data.keys(DATA_FOLDER)[1:]

PUBLIC_URL = data.public_url(DATA_FOLDER)
PUBLIC_HOST = urlsplit(PUBLIC_URL).hostname or ""
PUBLIC_URL_IS_LOOPBACK = PUBLIC_HOST in ("localhost", "::1") or PUBLIC_HOST.startswith("127.")
ALLOWED_HOSTS = [
    f"[{host}]" if ":" in host else host
    for host in (PUBLIC_HOST, "localhost", "127.0.0.1", "::1", os.environ.get("AGENTCONSOLE_HOST"))
    if host
]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
CSRF_FAILURE_VIEW = "core.pages.stale_form"
CSRF_COOKIE_NAME = "agentconsole_csrf"
SESSION_COOKIE_NAME = "agentconsole_session"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
SECURE_HSTS_SECONDS = configuration.hsts_seconds(PUBLIC_URL, is_loopback=PUBLIC_URL_IS_LOOPBACK)
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_cotton",
    "django_htmx",
    "guardian",
    "ninja",
    "core.processes",
    "core.files",
    "orgs",
    "agents",
    "agents.mcp",
    "agents.skills",
    "agents.upgrades",
    "sessions",
    "sessions.skills",
    "approvals",
    "platforms",
    "platforms.github.access",
    "platforms.github.triggers",
    "platforms.github.reviews",
    "computers",
    "knowledge",
    "knowledge.memory",
    "knowledge.library",
    "triggers",
    "triggers.schedules",
    "triggers.webhooks",
    "triggers.judgements",
    "triggers.gates",
    "triggers.usage",
    "triggers.checks",
    "triggers.results",
    "triggers.actions",
    "triggers.responsibilities",
    "triggers.meetings",
    "plans",
    "plans.runs",
    "agentconsole.config",
    "agentconsole.jobs",
]
MIDDLEWARE = [
    "agentconsole.health.middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "core.pages.RefusalMiddleware",
]
ROOT_URLCONF = "agentconsole.urls"
ASGI_APPLICATION = "agentconsole.asgi.application"
APPEND_SLASH = False

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "OPTIONS": {
            "builtins": ["core.templatetags.ui", "django.templatetags.static"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
                "agentconsole.shell.context",
            ],
        },
    }
]
COTTON_DIR = "components"
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 0  # File names carry no hash, so browsers must ask again after an upgrade.

DATABASES = {"default": database_url.settings(DATA_FOLDER)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
MEDIA_ROOT = DATA_FOLDER / "files"
STORAGES = configuration.storages()
FILE_UPLOAD_PERMISSIONS = 0o600
MAX_REQUEST_BYTES = 64 * 2**20

AUTH_USER_MODEL = "orgs.User"
AUTHENTICATION_BACKENDS = [
    "django.contrib.auth.backends.ModelBackend",
    "guardian.backends.ObjectPermissionBackend",
]
ANONYMOUS_USER_NAME = None
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
try:
    SIGN_IN_PROVIDERS = providers.read(os.environ)
except ValueError as error:
    raise data.StartError(str(error)) from None
if SIGN_IN_PROVIDERS:  # Its imports and migrations would slow every start.
    INSTALLED_APPS.append("social_django")
TRUSTED_PROXIES = data.networks("AGENTCONSOLE_TRUSTED_PROXIES", "127.0.0.0/8,::1")
ALLOWED_NETWORKS = data.networks("AGENTCONSOLE_ALLOWED_NETWORKS", "")
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"

CHANNEL_LAYERS: dict[str, dict[str, object]] = {"default": {"BACKEND": "core.layer.InProcessLayer"}}
REDIS_URL = redis_url.given()
REDIS_PREFIX = REDIS_URL and redis_url.prefix(REDIS_URL, str(DATABASES["default"]["NAME"]))
if REDIS_URL:
    _keys = [SECRET_KEY, *SECRET_KEY_FALLBACKS]
    CHANNEL_LAYERS["default"] = {
        "BACKEND": "core.redis_layer.RedisLayer",
        "CONFIG": {"url": REDIS_URL, "prefix": REDIS_PREFIX, "keys": _keys},
    }

_email = urlsplit(os.environ.get("AGENTCONSOLE_EMAIL_URL", ""))
if _email.geturl() and _email.scheme not in ("smtp", "smtp+tls", "smtps"):
    raise data.StartError("AGENTCONSOLE_EMAIL_URL must start with smtp://, smtp+tls:// or smtps://")
EMAIL_HOST = _email.hostname or ""
EMAIL_USE_TLS = _email.scheme == "smtp+tls"
EMAIL_USE_SSL = _email.scheme == "smtps"
EMAIL_PORT = _email.port or (587 if EMAIL_USE_TLS else 465 if EMAIL_USE_SSL else 25)
EMAIL_HOST_USER = unquote(_email.username or "")
EMAIL_HOST_PASSWORD = unquote(_email.password or "")
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = os.environ.get("AGENTCONSOLE_EMAIL_FROM", f"agentconsole@{PUBLIC_HOST}")

TIME_ZONE = "UTC"
USE_I18N = False

LOGGING = configuration.logging(SECRET_KEY, *SECRET_KEY_FALLBACKS)
METRICS_TOKEN = configuration.metrics_token()
