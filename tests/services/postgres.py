"""A private PostgreSQL in a temporary folder, on a socket there. It ends with this process.

`fresh_database()` gives a DATABASE_URL. A test that stops the server makes its own `Cluster()`.
"""

import atexit
import itertools
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import quote

ROOT = Path(__file__).parents[2]
QUICK = """
listen_addresses = ''
fsync = off
full_page_writes = off
shared_buffers = 32MB
dynamic_shared_memory_type = mmap
"""
# Its input ends when this process does, however that happens.
WATCH = 'read _; "$0" stop -s -m immediate -D "$1/data"; rm -rf "$1"'
MIGRATE = "from agentconsole import data, database; database.open_migrated(data.default_folder())"


def programs():
    """The folder of initdb, pg_ctl and pg_dump. Debian keeps it off PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if found := shutil.which("initdb") or (debian and debian[-1]):
        return Path(found).resolve().parent
    from tests.programs import missing

    return missing("PostgreSQL is not installed")


class Cluster:
    def __init__(self, settings=QUICK):
        self.programs = programs()
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir="/tmp"))  # A short socket path.
        self.numbers = itertools.count()
        self.has_template = False
        self.how = {"cwd": "/", "env": {"PATH": "/usr/bin:/bin"}, "start_new_session": True}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.watcher = subprocess.Popen(
            ["sh", "-c", WATCH, self.programs / "pg_ctl", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **self.how,
        )
        atexit.register(self.close)
        self.run("initdb", "--no-sync", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C")
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.write(f"unix_socket_directories = '{self.folder}'\n{settings}")
        self.start()

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, **self.how)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        self.run("pg_ctl", "start", "-l", self.folder / "log")

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self.run("pg_ctl", "stop", "-m", mode)

    def close(self):
        self.watcher.stdin.close()
        self.watcher.wait()

    def url(self, name):
        return f"postgres://postgres@{quote(str(self.folder), safe='')}/{name}"

    def empty_database(self, options=""):
        name = f"test_{next(self.numbers)}"
        query(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def fresh_database(self):
        """With the product's tables, and no rows but the permissions."""
        if not self.has_template:
            query(self.url("postgres"), "CREATE DATABASE migrated")
            with tempfile.TemporaryDirectory() as folder:
                env = {
                    "DATABASE_URL": self.url("migrated"),
                    "AGENTCONSOLE_DATA": folder,
                    "DJANGO_SETTINGS_MODULE": "agentconsole.settings",
                }
                subprocess.run([sys.executable, "-c", MIGRATE], cwd=ROOT, env=env, check=True)
            # Each copy belongs to the key of the first process that opens it.
            query(self.url("migrated"), "DELETE FROM orgs_keyinuse")
            self.has_template = True
        return self.empty_database("TEMPLATE migrated")

    def drop(self, url):
        query(self.url("postgres"), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


def query(url, sql, values=None):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql, values)
        return cursor.fetchall() if cursor.description else []


@cache
def shared():
    return Cluster()


def empty_database():
    return shared().empty_database()


def fresh_database():
    return shared().fresh_database()
