"""Opens each page of the access table in Chromium, with markup in all that people and agents write.

Those that name no object are also opened in an empty organisation. The pages take turns at being
light, dark and narrow. With AGENTCONSOLE_TEST_SHOTS=FOLDER each is tried in all three, without the
markup, and its screenshots go there.
"""

import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from django.apps import apps
from django.conf import settings
from django.db import models
from django.urls import resolve
from django.utils import timezone
from playwright.sync_api import expect

from agents.models import Machine
from orgs.models import Domain
from platforms.models import Account
from sessions.models import ROOMS, Membership, Place
from tests import database
from tests.agentconsole.scene import set_scene
from tests.agentconsole.test_access import CAST, table
from tests.browser.launching import launched
from tests.product import environment
from tests.programs import axe

MARKUP = """ "'></textarea></title><b data-injected hx-get="/injected" hx-trigger="load">x</b>"""
WRITTEN = """
    name title text description instructions topic reason task answer error message advice
    author_name question purpose what_to_mark command input output briefing prompt
""".split()  # noqa: SIM905
LOOKS = {"light": ("light", 1400), "dark": ("dark", 1400), "narrow": ("light", 375)}
SHOTS = os.environ.get("AGENTCONSOLE_TEST_SHOTS")
PEOPLE = ("member", "editor", "owner")  # A page is opened by the first who may, and these by all:
FOR_ALL = ("overview", "approvals", "held-replies", "agents/helper", "machines/build")
OUTSIDE = ("/sign-in", "/forgot-password", "/invitation/", "/join", "/guest/")

# True once the page is in the shell. Downloads and parts of pages are left out.
OPEN = """async (path) => {
  let isPage = false;
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    detail.shouldSwap = isPage = detail.xhr.responseText.includes('id="for-shell"');
    if (isPage) history.replaceState({ htmx: true }, "", detail.xhr.responseURL);
  }, { once: true });
  await htmx.ajax("GET", path, "#main");
  return isPage;
}"""
EXAMINE = """async (scope) => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const { violations } = await axe.run(scope, { resultTypes: ["violations"], preload: false });
  const faults = violations.filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 160)}`);
  faults.push(...all("[data-injected]").map((b) => `markup in ${b.parentElement.cloneNode().outerHTML}`));
  if (document.documentElement.scrollWidth > innerWidth) faults.push("it is too wide");
  if (!window.sameShell) faults.push("the shell was loaded again");
  const isOurs = (link) => link["htmx-internal-data"]?.boosted || link.matches("[hx-get], [data-refine], [target], .graph a");
  const plain = all("#main a[href]").filter((link) => !isOurs(link) && !link.hash && link.pathname.startsWith("/o/"));
  return [faults, plain.map((link) => link.href), document.querySelector(scope).innerHTML.includes("&lt;b data-injected")];
}"""  # noqa: E501


def marked(value, key=""):
    if isinstance(value, dict):
        # Within JSON, a name is one that has been checked.
        return {
            name: part if name == "name" else marked(part, name) for name, part in value.items()
        }
    if isinstance(value, list):
        return [marked(part) for part in value]
    return value + MARKUP if isinstance(value, str) and value and key in WRITTEN else value


def is_free(field):
    """Names that are part of an address are refused if they hold any of these signs."""
    is_checked = any(getattr(check, "regex", None) for check in field.validators)
    return field.name in WRITTEN and not (field.choices or is_checked)


def put_markup_everywhere():
    for model in apps.get_models():
        # A domain is checked by the function that adds it.
        if model._meta.app_config.name.startswith("django.") or model is Domain:
            continue
        texts = models.CharField | models.TextField
        own = model._meta.local_concrete_fields
        fields = [f.name for f in own if isinstance(f, texts) and is_free(f)]
        fields += [f.name for f in own if isinstance(f, models.JSONField)]
        for row in model._base_manager.values("pk", *fields) if fields else ():
            same = model._base_manager.filter(pk=row.pop("pk"))
            same.update(**{name: marked(value, name) for name, value in row.items()})
    for place in Place.objects.exclude(platform=ROOMS).exclude(name=""):
        Place.objects.filter(pk=place.pk).update(name=place.name + MARKUP)


@contextmanager
def serving(folder):
    """Pages and sockets alone, with nothing that would act on what the scene names."""
    database.copy_to(folder / "data")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        env = environment(folder) | {
            "AGENTCONSOLE_DATA": str(folder / "data"),
            "AGENTCONSOLE_PUBLIC_URL": url,
            "AGENTCONSOLE_EMBEDDING_MODEL": "none",
            "DJANGO_SETTINGS_MODULE": "agentconsole.settings",
        }
        fd = listener.fileno()
        command = [
            sys.executable,
            "-m",
            "daphne",
            "-v0",
            f"--fd={fd}",
            "agentconsole.asgi:application",
        ]
        with subprocess.Popen(command, env=env, cwd=folder, pass_fds=[fd]) as server:
            try:
                yield url
            finally:
                server.kill()


def hold_still():
    """No page may depend on how long the walk takes."""
    later = timezone.now() + timedelta(days=1)
    Machine.objects.exclude(connection="").update(seen_at=later)
    Membership.objects.exclude(valid_until=None).update(valid_until=later)
    Account.objects.update(checked_at=later)


def enter(page, address):
    page.goto(address)
    page.evaluate(f"() => {{ {axe().read_text()}; window.sameShell = true }}")


def examine(page, url, path, look, scope):
    scheme, width = LOOKS[look]
    page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    page.set_viewport_size({"width": width, "height": 800})
    if not path.startswith("/o/"):
        enter(page, url + path)
        scope = "html"
    elif not page.evaluate(OPEN, path):
        return [], [], False
    if SHOTS:
        name = re.sub(r"\W+", "-", f"{path.removeprefix('/o/')[:80]} {look}").strip("-")
        page.screenshot(path=Path(SHOTS, f"{name}.png"))
    return page.evaluate(EXAMINE, scope)


def walk(context, url, paths):
    """What is wrong, and how many pages show the markup as text."""
    page, faults, errors, plain, showing = context.new_page(), [], [], set(), set()
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    if paths[0].startswith("/o/"):
        enter(page, url + paths[0])
        expect(page.locator("#connection")).to_have_text("Live")
    for number, path in enumerate(paths):
        for look in LOOKS if SHOTS else [[*LOOKS][number % 3]]:
            found, links, shows = examine(page, url, path, look, "#main" if number > 2 else "html")
            faults += [f"{path} ({look}): {fault}" for fault in found]
            plain.update(links)
            showing.update([path] * shows)
        faults += [f"{path}: {errors.pop()}" for _ in list(errors)]
    for link in sorted(plain):
        if b'id="navigation"' in context.request.get(link, max_redirects=0).body():
            faults.append(f"a link to {link} loads the shell again")
    return faults, len(showing)


def paths_by_person(rows, outsider):
    """The outsider's organisation is empty. A visitor gets the pages outside the shell."""
    paths = {name: [f"/o/default/{path}" for path in FOR_ALL] for name in PEOPLE}
    paths |= {"outsider": ["/o/other/overview"], "anonymous": []}
    for row in rows:
        allowed = [name for name in ("anonymous", *PEOPLE) if row.expected[CAST.index(name)] == "+"]
        if row.method != "GET" or not allowed:
            continue
        if row.path.startswith("/o/"):
            paths[allowed[0]].append(row.path)
            if "?" not in row.path and resolve(row.path).captured_kwargs.keys() <= {"org"}:
                path = row.path.replace("/default/", "/other/")
                # Some forms are offered only once there is an agent.
                paths["outsider"] += [path] * (outsider.get(path).status_code == 200)
        elif row.path.startswith(OUTSIDE):
            paths[allowed[0]].append(row.path)
    assert len(paths["outsider"]) > 50
    return paths


@pytest.mark.size("single")
@pytest.mark.timeout(1800 if SHOTS else 900)
def test_no_page_has_an_error_a_barrier_a_reload_or_live_markup(team, connect, tmp_path):
    axe()
    rows, cookies = table(set_scene(team, connect)), {"anonymous": ""}
    for name in (*PEOPLE, "outsider"):
        (member := getattr(team, name)).user.refresh_from_db()
        cookies[name] = team.browser(member).cookies[settings.SESSION_COOKIE_NAME].value
    paths = paths_by_person(rows, team.browser(team.outsider))
    if not SHOTS:
        put_markup_everywhere()
    hold_still()
    faults, showing = [], 0
    with serving(tmp_path) as url, launched() as chromium:
        for name, own in paths.items():
            context = chromium.new_context()
            cookie = {"name": settings.SESSION_COOKIE_NAME, "value": cookies[name], "url": url}
            context.add_cookies([cookie])
            found, count = walk(context, url, sorted(own, key=lambda path: path[:3] != "/o/"))
            faults, showing = faults + found, showing + count
            context.close()
    assert not faults, "\n".join(faults)
    assert SHOTS or showing > 100
