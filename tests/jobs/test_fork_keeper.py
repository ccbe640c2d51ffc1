"""The fork keeper at work. The agent is scripted: this proves the wiring, not any judgement."""

import re

import pytest

from agentconsole.jobs.catalogue import FOLDER
from tests.jobs.workplace import open_workplace, tool

SKILL = (FOLDER / "skills/carry-patches/SKILL.md").read_text()
PATCHES = {
    "Add our theme": {"theme.txt": "blue\n", "check.sh": "cat theme.txt limit.txt crash.txt"},
    "Mend the crash": {"crash.txt": "mended by us\n"},
    "Raise the limit": {"limit.txt": "limit = 50\n"},
}
LOCK = "git -C ../../.. rev-parse HEAD > fork.lock"


@pytest.fixture
def work(tmp_path):
    with open_workplace(tmp_path, "slack", "github") as work:
        yield work


def from_skill(start, **words):
    """The skill's own command, so that its recipe is what gets tested."""
    [command] = re.findall(rf"^{re.escape(start)}.*", SKILL, re.MULTILINE)
    return "!run " + re.sub(r"\b[A-Z_]{3,}\b", lambda word: words[word[0]], command)


def look_upstream_now(work, fork):
    [place] = [p["id"] for p in work.owner.get("places")["items"] if p["remote_id"] == fork]
    [trigger] = work.owner.get(f"places/{place}/triggers")["items"]
    work.owner.post(f"places/{place}/triggers/{trigger['id']}/look")


def test_patches_are_carried_to_an_upstream_release_with_both_pull_requests(work):
    github, me = work.fakes["github"], work.me["github"]
    upstream = github.add_chat("engine", "external", owner="makers", installed=False)
    github.push(upstream, me, {"limit.txt": "limit = 10\n", "crash.txt": "crashes\n"})
    github.release(upstream, me, "v1")
    fork, repository = work.add_repository("engine", kind="external")
    github.git(fork, "fetch", "-q", github.repos[upstream].path, "+main:main")
    kept, _, rewritten = (github.push(fork, me, PATCHES[name], message=name) for name in PATCHES)
    app, dependent = work.add_repository("app", {"pins.txt": "engine v1\n", "lock.sh": LOCK})
    chat, channel = work.add_place("slack", "forks", "private")
    url = github.clone_url(upstream)
    given = {"repository": repository, "upstream": url, "dependent": dependent}
    given |= {"channel": channel, "checks": "sh check.sh", "lock": "sh lock.sh"}
    [agent] = work.apply("fork-keeper", **given)["agents"]
    old, beside = rewritten, ".agentconsole/repositories/app"
    turn = work.script(
        agent,
        from_skill("git fetch", UPSTREAM_URL=url),
        from_skill("git log --reverse", OLD=old, START=""),
        from_skill("git reset", TAG="v2"),
        from_skill("git merge", TAG="v2", OLD=old),
        from_skill("git cherry-pick", COMMIT=kept),
        from_skill("git cherry-pick", COMMIT=rewritten),
        "!edit limit.txt max_items = 50",
        "!run git add limit.txt && GIT_EDITOR=true git cherry-pick --continue",
        "!run sh check.sh",
        "!run git push --force origin HEAD:main",
        tool("push", branch="main"),
        tool("push"),
        tool("open_pull_request", title="Move to v2", body="1 kept, 1 dropped, 1 rewritten."),
        tool("check_out", repository=dependent),
        f"!edit {beside}/pins.txt engine v2",
        f"!run cd {beside} && sh lock.sh",
        tool("push", repository=dependent, message="Pin the engine at v2"),
        tool("open_pull_request", repository=dependent, title="Pin the engine at v2", draft=True),
        "!say Needs a person: should max_items stay at 50?",
    )
    github.push(upstream, me, {"limit.txt": "max_items = 10\n", "crash.txt": "mended upstream\n"})
    github.release(upstream, me, "v2")
    look_upstream_now(work, fork)
    _, listed, _, _, _, conflict, _, _, checked, by_git, to_main, *_ = turn.results()

    assert "Tag: v2" in turn.prompt and "our fork of makers/engine" in turn.prompt
    assert re.findall(r"[0-9a-f]{7} (.+)", listed) == list(PATCHES)
    assert "CONFLICT" in conflict and checked == "ran: blue\nmax_items = 50\nmended upstream\n"
    move, bump = github.pull(fork, 1), github.pull(app, 1)
    assert (move["title"], move["draft"], bump["draft"]) == ("Move to v2", False, True)
    assert github.git(app, "show", f"{bump['head']['sha']}:pins.txt") == "engine v2"
    assert github.git(app, "show", f"{bump['head']['sha']}:fork.lock") == move["head"]["sha"]
    work.wait_for("slack", chat, "Needs a person")
    assert by_git == "denied" and to_main.startswith("push refused") and github.head(fork) == old

    # It merges with no forced push, and the next release finds only what is still carried.
    old = github.merge(fork, 1, me)
    assert github.git(fork, "diff", old, move["head"]["sha"]) == ""
    start = github.git(fork, "rev-parse", f"{move['head']['sha']}~2")
    turn = work.script(
        agent,
        from_skill("git fetch", UPSTREAM_URL=url),
        from_skill("git log -1", OLD=old),
        from_skill("git log --reverse", OLD=old, START=start),
    )
    github.push(upstream, me, {"new.txt": "More\n"})
    github.release(upstream, me, "v3")
    look_upstream_now(work, fork)
    _, found, listed = turn.results()
    assert found == f"ran: {start}\n"
    assert re.findall(r"[0-9a-f]{7} (.+)", listed) == ["Add our theme", "Raise the limit"]
