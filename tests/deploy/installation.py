"""The Compose file's services as plain processes on loopback, behind the shipped nginx.conf.

Commands and variables are the file's own. Only addresses, folders and secrets are replaced.
"""

import json
import os
import re
import secrets
import signal
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import yaml

from tests.fakes import oidc, s3
from tests.product import COMMAND, PATIENCE, Api, Server, until
from tests.programs import program
from tests.services import postgres
from tests.services.redis import Redis

DEPLOY = Path(__file__).parents[2] / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
# Another address than the proxy's, which is 127.0.0.1.
VISITOR = "127.0.0.9"
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi; access_log off;
    include site.conf;
}
"""


def filled(text, values):
    """As Compose fills in ${NAME}, ${NAME:-default} and ${NAME:?complaint}."""
    pattern = r"\$\{(\w+)(?::-([^}]*)|:\?[^}]*)?\}"
    return re.sub(pattern, lambda m: values[m[1]] if m[2] is None else values.get(m[1], m[2]), text)


class Service(Server):
    """Both of its outputs go to its log, as in a container."""

    def __init__(self, site, name, *flags, **replaced):
        given = {key: filled(v, site.dotenv) for key, v in COMPOSE[name]["environment"].items()}
        super().__init__(site.folder / name, **given | replaced)
        data = self.data / "daemon" if name == "daemon" else self.data
        self.env["AGENTCONSOLE_DATA"] = str(data)
        self.arguments = [w.replace("0.0.0.0", "127.0.0.1") for w in COMPOSE[name]["command"]]
        self.arguments += flags
        site.cleanup.callback(self.close)

    def launch(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*COMMAND, *self.arguments],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def said(self, pattern):
        def look():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return until(look, pattern)

    def find_port(self):
        self.port = int(self.said(r"(?:Listening on \S+:|probes are on port )(\d+)")[1])

    def get(self, path, **headers):
        url = f"http://127.0.0.1:{self.port}{path}"
        return httpx.get(url, headers=headers, trust_env=False, timeout=PATIENCE)

    def entries(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def end(self, how):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def close(self):
        if self.process and self.process.poll() is None:
            self.end(signal.SIGTERM if self.arguments[0] == "daemon" else signal.SIGKILL)


class Installation:
    def __init__(self, folder):
        self.folder, self.cleanup = folder, ExitStack()
        self.nginx = program("nginx", "/usr/sbin/nginx")
        self.certificate = folder / "fullchain.pem"

    def start(self):
        self.port, self.plain_port = self.reserve_port(), self.reserve_port()
        self.host = f"localhost:{self.port}"
        self.url = f"https://{self.host}"
        names = (
            "AGENTCONSOLE_SECRET_KEY AGENTCONSOLE_METRICS_TOKEN POSTGRES_PASSWORD REDIS_PASSWORD"
        )
        self.dotenv = {name: secrets.token_hex(32) for name in names.split()}
        self.dotenv |= {"CONSOLE_HOST": self.host, "DAEMON_CA_BUNDLE": str(self.certificate)}
        self.start_console()
        self.start_proxy()
        self.api = Api(
            self.url, self.servers[0].add_user("ana@example.com", "--role", "owner", "--token")
        )
        self.api.http = self.client(
            "/api/v1/orgs/default/", Authorization=f"Bearer {self.api.token}"
        )
        self.start_daemon()
        return self

    def reserve_port(self):
        holder = self.cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def start_console(self):
        self.postgres, self.redis, self.bucket = postgres.Cluster(), Redis().start(), s3.FakeS3()
        for part in (self.postgres, self.redis, self.bucket):
            self.cleanup.callback(part.close)
        self.issuer = self.cleanup.enter_context(oidc.running())
        replaced = {
            "DATABASE_URL": self.postgres.empty_database(),
            "REDIS_URL": self.redis.url,
            "AGENTCONSOLE_TRUSTED_PROXIES": "127.0.0.1",
            "AGENTCONSOLE_HSTS_SECONDS": "600",  # Since localhost gets none by default.
            **self.bucket.variables,
            **self.issuer.variables(),
        }
        self.servers = [Service(self, f"server-{n}", "--port", "0", **replaced) for n in (1, 2)]
        self.worker = Service(self, "worker", "--probe-port", "0", **replaced)
        for service in [service.launch() for service in (*self.servers, self.worker)]:
            service.find_port()

    def start_proxy(self):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        files = "-keyout privkey.pem -out fullchain.pem"
        names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
        command = [program("openssl"), *f"{request} {files} {names}".split()]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=self.certificate)
        text = (DEPLOY / "nginx.conf").read_text()
        self.proxy_log = self.folder / "proxy.log"
        for shipped, ours in {
            "server-1:8000": f"127.0.0.1:{self.servers[0].port}",
            "server-2:8000": f"127.0.0.1:{self.servers[1].port}",
            "listen 80;": f"listen 127.0.0.1:{self.plain_port};",
            "listen 443 ": f"listen 127.0.0.1:{self.port} ",
            "/etc/nginx/tls": self.folder,
            "/dev/stdout": self.proxy_log,
        }.items():
            assert shipped in text
            text = text.replace(shipped, str(ours))
        (self.folder / "site.conf").write_text(text)
        (self.folder / "nginx.conf").write_text(NGINX)
        with self.proxy_log.open("a") as log:
            command = [self.nginx, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
            proxy = subprocess.Popen(command, env={}, stdin=subprocess.DEVNULL, stderr=log)
        self.cleanup.callback(proxy.wait)
        self.cleanup.callback(proxy.send_signal, signal.SIGTERM)

        def answers():
            assert proxy.poll() is None, self.proxy_log.read_text()
            with suppress(httpx.ConnectError):
                return self.client().get("/healthz").text == "ok\n"

        until(answers, "nginx")

    def start_daemon(self):
        self.api.post("pools", name="builders")
        self.daemon_token = self.api.post("pools/builders/tokens", name="compose")["token"]
        file = self.folder / "pool-token"
        file.write_text(self.daemon_token + os.linesep)
        self.daemon = Service(self, "daemon", AGENTCONSOLE_DAEMON_TOKEN_FILE=str(file)).launch()
        self.machine = self.daemon.said(r"as the machine ([\w-]+)")[1]
        until(lambda: self.api.get(f"machines/{self.machine}")["runtimes"], "the daemon's runtimes")

    def agent(self, **fields):
        return self.api.agent(machine=None, pool="builders", **fields)

    def client(self, path="", url=None, **headers):
        transport = httpx.HTTPTransport(verify=self.tls, local_address=VISITOR)
        options = {"headers": headers, "timeout": PATIENCE, "trust_env": False}
        client = httpx.Client(base_url=(url or self.url) + path, transport=transport, **options)
        self.cleanup.callback(client.close)
        return client

    def entry_of(self, response):
        """The server's log entry for it, which is written before the answer is sent."""
        entries = (entry for server in self.servers for entry in server.entries())
        ours = response.headers["X-Request-ID"]
        [entry] = [e for e in entries if e.get("request_id") == ours and e["message"] == "request"]
        return entry

    def close(self):
        self.cleanup.close()
