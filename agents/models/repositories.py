"""Git repositories that agents work in."""

import re
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models

from agents.models.base import MAX_COMMAND, Named, NamedQuerySet

PATH_PREFIXES = ("/", "file:///")


def check_git_url(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.password or (parts.username and parts.scheme in ("http", "https")):
        raise ValidationError("Leave the credential out of the URL; it is stored apart, encrypted.")
    has_scheme = parts.scheme in ("https", "http", "ssh", "git") and parts.hostname
    is_path = url.startswith(PATH_PREFIXES)
    is_scp_like = "://" not in url and re.fullmatch(r"(\w[\w.-]*@)?\w[\w.-]*:[^:\s-]\S*", url)
    if not (has_scheme or is_path or is_scp_like) or not url.isprintable():
        raise ValidationError(
            "Give an https:// or ssh:// URL, one like git@host:team/name.git, or an absolute path."
        )


check_branch = RegexValidator(
    r"^[-/.]|\.\.|@\{|[\x00-\x20~^:?*\[\\]|[/.]$", "Git allows no such name.", inverse_match=True
)
check_one_line = RegexValidator(
    r"[\x00-\x1f<>]", "Use one line without < or >.", inverse_match=True
)


class Repository(Named):
    class Credential(models.TextChoices):
        MACHINE = "machine", "The machine's own"
        TOKEN = "token", "Access token"
        DEPLOY_KEY = "deploy_key", "Deploy key"
        GITHUB_APP = "github_app", "The GitHub App"

    url = models.CharField(max_length=1000, validators=[check_git_url])
    base_branch = models.CharField(max_length=200, blank=True, validators=[check_branch])
    author_name = models.CharField(max_length=200, blank=True, validators=[check_one_line])
    author_email = models.CharField(max_length=254, blank=True, validators=[check_one_line])
    credential_kind = models.CharField(max_length=16, choices=Credential, default="machine")
    username = models.CharField(max_length=200, blank=True, validators=[check_one_line])
    setup_command = models.TextField(blank=True, validators=[MAX_COMMAND])
    # Where an app is its credential: that connection, and the host's own id for the repository.
    connection = models.CharField(max_length=16, blank=True)
    remote_id = models.CharField(max_length=100, blank=True)
    # Under which it was renamed or transferred on its host. Earlier worktrees still have those.
    former_urls = models.JSONField(default=list, blank=True)

    objects = NamedQuerySet.as_manager()

    @property
    def is_path(self) -> bool:
        return self.url.startswith(PATH_PREFIXES)
