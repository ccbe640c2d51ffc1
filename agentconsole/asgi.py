import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentconsole.settings")
django.setup()

from channels.routing import ProtocolTypeRouter, URLRouter
from django.urls import get_resolver, path, re_path

import agentconsole.celery  # noqa: F401 (makes ours the app that tasks are sent to)
from agentconsole.monitoring.traffic import Handler, counting_sockets
from computers.relay import Tunnel, Watcher
from core.sockets import NoSuchSocket
from daemon import wire
from daemon.wire import desktops
from sessions.link import MachineLink
from sessions.viewer import Viewer

sockets = [
    path(wire.SOCKET_PATH.lstrip("/"), MachineLink.as_asgi()),
    path("o/<str:org>/socket", Viewer.as_asgi()),
    path(f"{desktops.SCREENS_PATH.lstrip('/')}<str:ticket>", Tunnel.as_asgi()),
    path("o/<str:org>/computers/<str:name>/socket", Watcher.as_asgi()),
    re_path("", NoSuchSocket.as_asgi()),
]
application = ProtocolTypeRouter(
    {"http": Handler(), "websocket": counting_sockets(URLRouter(sockets))}
)

# Loads every view now, so that the first request is as quick as the rest.
get_resolver().reverse_dict  # noqa: B018
