"""What the sockets that browsers open have in common: who is at the other end."""

from importlib import import_module
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest
from django.http.cookie import parse_cookie

from core.sockets import Socket
from orgs.access import member_of
from orgs.models import Member

CLOSE_SIGNED_OUT = 4401


class MemberSocket(Socket):
    def is_same_origin(self) -> bool:
        origin, host = self.header("origin"), self.header("host")
        if origin in (settings.PUBLIC_URL, f"https://{host}"):
            return True
        # The public host over plain HTTP is whoever sits on the network between.
        return origin == f"http://{host}" and host != urlsplit(settings.PUBLIC_URL).netloc

    def find_member(self) -> Member | None:
        request = HttpRequest()
        key = parse_cookie(self.header("cookie")).get(settings.SESSION_COOKIE_NAME)
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(key)
        org = self.scope["url_route"]["kwargs"]["org"]
        user = get_user(request)
        return member_of(org, user.pk) if user.pk else None
