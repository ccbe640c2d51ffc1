"""Adding, reading and sharing plans, through the API and the pages."""

import io
import tarfile
import zipfile

import pytest
from django.db import connection

from agents import machines, repositories
from orgs.models import AuditEntry
from plans import plans, reading
from plans.models import Contents, Plan
from tests.fakes.git_host import READ_TOKEN, GitHost
from tests.plans.shop import SHOP, large, story

CYCLE = SHOP | {"stories/01/01-add.md": story("Add", "F01.S02")}


def within(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return packed.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.fixture
def api(team):
    return team.api(team.member)


def test_a_plan_is_added_read_replaced_and_removed(api):
    sizes = {"src/cart.py": 100_000, "src/pay.py": None}
    added = api.ok("PUT", "plans/shop", {"files": SHOP, "sizes": sizes})
    assert (added["state"], added["stories"], added["has_sizes"]) == ("ready", 3, True)
    assert api.ok("GET", "plans/shop/graph")["criticalPath"] == ["F01.S01", "F01.S02", "F02.S01"]
    [group] = api.ok("GET", "plans/shop/groups")["items"]
    assert group["tokens"] > 27_000
    assert api.ok("GET", "plans/shop/stories/F01.S01")["needed_by"] == ["F01.S02", "F02.S01"]
    assert api.ok("GET", "plans/shop/analysis/README.md")["text"].startswith("# Analysis — Shop")

    assert api.ok("PUT", "plans/shop", {"files": CYCLE})["state"] == "cycle"
    assert "F01.S01 -> F01.S02 -> F01.S01" in api("GET", "plans/shop/groups").json()["detail"]
    assert Contents.objects.count() == 1
    api.ok("DELETE", "plans/shop")
    assert not Contents.objects.exists()
    actions = AuditEntry.objects.filter(target="shop").order_by("pk").values_list("action")
    assert [action for (action,) in actions] == ["plan.created", "plan.read", "plan.removed"]


@pytest.mark.parametrize(
    ("archive", "folder", "sizes"),
    [
        (zipped(SHOP), "", None),
        (zipped(within("plan", SHOP) | {"__MACOSX/plan/features/._01-cart.md": b"\0"}), "", None),
        (zipped({p.replace("/", "\\"): t.encode("utf-16") for p, t in SHOP.items()}), "", None),
        (tarred(within("./plan", SHOP) | {"./src/cart.py": "123"}), "plan", {"src/cart.py": 3}),
        (
            zipped(within("shop-main", within("docs/v2", SHOP) | {"src/pay.py": "1"})),
            "docs/v2",
            {"src/pay.py": 1},
        ),
    ],
    ids=["bare", "macos", "windows", "project", "download"],
)
def test_archives_as_people_make_them_read_the_same(team, api, archive, folder, sizes):
    added = api.ok("POST", "plans/shop/archive", archive)
    edition = Plan.objects.get().current
    assert (edition.files, edition.sizes, added["folder"]) == (SHOP, sizes or {}, folder)
    page = team.browser(team.member).get("/o/default/plans/shop/groups").text
    assert ("sizes of the target files are unknown" in page) == (sizes is None)


def test_what_is_no_plan_or_several_is_refused_with_the_way_out(api):
    def refusal(route, body):
        response = api("POST", route, body)
        assert response.status_code == 422
        return response.json()["detail"]

    two = zipped(within("a", SHOP) | within("b", CYCLE))
    assert "There are plans in a, b" in refusal("plans/shop/archive", two)
    assert "not a zip" in refusal("plans/shop/archive", b"Hello")
    assert "no plan here" in refusal("plans/shop/archive", zipped({"README.md": "# Hello"}))
    assert "no plan here" in refusal("plans", {"name": "shop", "files": {}})
    assert "Give a repository" in refusal("plans", {"name": "shop"})
    assert not Plan.objects.exists()
    assert api.ok("POST", "plans/shop/archive?folder=b", two)["state"] == "cycle"


def test_a_broken_plan_is_kept_and_names_each_file_and_line(team, api):
    broken = {
        "features/01-cart.md": b"# Cart\n\n\0",
        "stories/02/01-card.md": "",
        "stories/07/01-lost.md": story("Lost"),
        ".agentteams/expectations.yaml": "- a\n- [b",
    }
    assert api.ok("POST", "plans/shop/archive", zipped(SHOP | broken))["state"] == "broken"
    faults = api.ok("GET", "plans/shop/files")["faults"]
    assert [(f["file"], f["line"]) for f in faults] == list(zip(broken, (3, 1, 1, 2), strict=True))
    assert api("GET", "plans/shop/graph").status_code == 409
    page = team.browser(team.member).get("/o/default/plans/shop/groups").text
    assert "features/01-cart.md:3" in page


def test_a_large_plan_is_parsed_once_outside_the_lock_and_drawn_by_feature(team, api, monkeypatch):
    depths, parse = [], reading.parse_plan

    def counted(files):
        depths.append(len(connection.atomic_blocks))
        return parse(files)

    monkeypatch.setattr(reading, "parse_plan", counted)
    files = large(70, 3)
    files["notes.txt"] = "More than Django takes by default. " * 80_000
    api.ok("POST", "plans", {"name": "large", "files": files})

    def boxes(query):
        page = team.browser(team.member).get(f"/o/default/plans/large{query}").text
        return [part.partition('"')[0] for part in page.split('data-box="')[1:]]

    assert (len(boxes("")), len(boxes("?page=2"))) == (60, 10)
    assert boxes("?feature=F02") == ["F01", "F02.S01", "F02.S02", "F02.S03", "F04", "F05"]
    api.ok("GET", "plans/large/groups")
    assert depths == [len(connection.atomic_blocks)]


def test_a_plans_text_stays_text_on_every_page(team, api):
    markup = '<img src=x hx-get="/">'
    files = SHOP | {"stories/01/01-add.md": story(f"`{markup}`", markup, context=markup)}
    api.ok("PUT", "plans/shop", {"files": files})
    for path in ("", "/punch-list", "/stories/F01.S01", "/files/stories/01/01-add.md", "/analysis"):
        page = team.browser(team.member).get(f"/o/default/plans/shop{path}")
        assert (page.status_code, "<img src=x" in page.text) == (200, False)


def test_admins_see_only_the_plans_that_they_could_fetch_themselves(team):
    plan = plans.add(team.member, {"name": "shop"}, plans.Texts(SHOP, None))
    laptop, _ = machines.create_machine(team.member, {"name": "laptop"})

    def readers(**source):
        Plan.objects.filter(pk=plan.pk).update(**source)
        return [m for m in (team.member, team.editor, team.admin) if plans.listed(m).exists()]

    assert readers(kind="upload") == readers(kind="git", machine=laptop) == [team.member]
    assert readers(machine=team.machine) == [team.member, team.admin]


def test_an_editor_of_a_plan_gets_no_further_into_its_repository(team):
    given = {"name": "shop", "edit": {"people": [team.editor.user.email]}}
    plan = plans.add(team.owner, given, plans.Texts(SHOP, None))
    private = repositories.find_or_add(team.owner, "https://example.com/private.git")
    laptop, _ = machines.create_machine(team.editor, {"name": "laptop"})
    Plan.objects.filter(pk=plan.pk).update(kind="git", repository=private, machine=laptop)
    api = team.api(team.editor)
    for method, route, body in [
        ("POST", "plans/shop/refresh", None),
        ("PATCH", "plans/shop", {"folder": "other"}),
        ("PATCH", "plans/shop", {"see": {"groups": ["everyone"]}}),
        ("POST", "plans", {"name": "mine", "repository": private.name}),
    ]:
        assert api(method, route, body).status_code == 403, body
    assert not plans.listed(team.viewer).exists()


def test_a_daemon_that_is_too_old_is_refused_and_no_repository_is_left(team):
    body = {"name": "shop", "repository": "https://example.com/shop.git"}
    assert "too old" in team.api(team.owner)("POST", "plans", body).json()["detail"]
    assert team.api(team.owner).ok("GET", "repositories")["items"] == []


def test_a_private_repository_gives_its_plan_settings_and_sizes(owner_api, tmp_path, unique):
    host, route = GitHost(tmp_path), f"plans/{unique}"
    project = {"src/cart.py": "x" * 500, ".agentteams/expectations.yaml": "- rollback\n"}
    head = host.commit(within("docs/plan", SHOP) | project, "planned")
    with host.over_http() as url:
        secret = {"credential_kind": "token", "credential": READ_TOKEN}
        owner_api.post("repositories", name=unique, url=url, **secret)
        added = owner_api.post("plans", name=unique, repository=unique, branch="planned")
        assert (added["folder"], added["commit"]) == ("docs/plan", head)
        assert owner_api.get(f"{route}/analysis")["expectations"] == ["rollback"]

        host.commit({"src/pay.py": "y" * 70}, "planned")
        owner_api.post(f"{route}/refresh")
        assert owner_api.get(f"{route}/files")["sizes"] == {"src/cart.py": 500, "src/pay.py": 70}
        refused = owner_api.http.patch(route, json={"folder": "missing"})
        assert "has no folder missing" in refused.json()["detail"]
    assert owner_api.get(route)["folder"] == "docs/plan"
