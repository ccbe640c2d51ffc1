"""Running every check that can be run, and printing the findings."""

import json
import os
import re
from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from django.db import connection

from agentconsole import database_url
from agentconsole.operations.doctor import folders, stores
from agentconsole.operations.doctor.findings import Finding, gather, has_error
from daemon.wire import MASK

SECRET_VARIABLE = re.compile("SECRET|TOKEN|PASSWORD")
PASSWORD_IN_URL = re.compile(r"://[^/@:]*:([^@]+)@|password=([^&]+)")
SHORTEST_SECRET = 4


def examine(folder: Path) -> list[Finding]:
    found = gather("folder", partial(folders.folder_itself, folder))
    if has_error(found):
        return found
    found += gather("permissions", partial(folders.permissions, folder))
    found += gather("disk", partial(folders.disk, folder))
    if not folders.is_server(folder):
        return found + gather("daemon", partial(folders.daemon, folder))
    found += (key := gather("key", partial(folders.key_source, folder)))
    found += (settings := gather("settings", partial(stores.set_up, folder)))
    if not has_error(settings):
        found += examine_server(has_key=not has_error(key))
        connection.close()
    if (folder / "daemon").is_dir():
        found += gather("daemon", partial(folders.daemon, folder / "daemon"))
    return found


def examine_server(*, has_key: bool) -> list[Finding]:
    from agentconsole.operations.doctor import workings

    advice = "Check that it is running and can be reached, and check {}."
    found = gather("redis", stores.redis, advice.format("REDIS_URL"))
    mend = advice.format(database_url.VARIABLE) if database_url.given() else stores.RESTORE
    found += (database := gather("database", stores.database, mend))
    if has_error(database):
        return found
    found += gather("integrity", stores.integrity, stores.RESTORE)
    found += (key := gather("key", stores.key) if has_key else [])
    found += (migrations := gather("migrations", stores.migrations))
    found += gather("public_url", workings.public_url)
    if all(finding.level == "ok" for finding in migrations):
        found += gather("storage", stores.storage, advice.format("AGENTCONSOLE_FILES_URL"))
        found += gather("processes", workings.processes)
        found += gather("machines", workings.machines)
        # Whether a runtime is signed in depends on its machine's secrets.
        found += gather("runtimes", workings.runtimes) if has_key and not has_error(key) else []
        found += gather("connections", workings.connections)
        found += gather("queues", workings.queues)
        found += gather("backup", workings.last_backup)
    return found


def secrets_given() -> list[str]:
    """A library's error may quote what it was given."""
    values: list[str] = []
    for name, value in os.environ.items():
        values += value.split() if SECRET_VARIABLE.search(name) else []
        for password in PASSWORD_IN_URL.findall(value):
            values += ["".join(password), unquote("".join(password))]
    return sorted((v for v in values if len(v) >= SHORTEST_SECRET), key=len, reverse=True)


def cleaned(text: str, secrets: list[str]) -> str:
    """Some of it is a machine's or a platform's, and must not drive the terminal."""
    for secret in secrets:
        text = text.replace(secret, MASK)
    return "".join(char if char.isprintable() else " " for char in text)


def run(folder: Path, *, as_json: bool) -> int:
    secrets, findings = secrets_given(), examine(folder)
    for each in findings:
        each.message, each.advice = cleaned(each.message, secrets), cleaned(each.advice, secrets)
    if as_json:
        report = {"ok": not has_error(findings), "findings": [asdict(each) for each in findings]}
        print(json.dumps(report, indent=2))
    else:
        for each in findings:
            print(f"{each.level:8}{each.check.replace('_', ' '):13}{each.message}")
            if each.advice:
                print(f"{'':21}→ {each.advice}")
        levels = Counter(each.level for each in findings)
        print(f"\nErrors: {levels['error']}. Warnings: {levels['warning']}.")
    return int(has_error(findings))
