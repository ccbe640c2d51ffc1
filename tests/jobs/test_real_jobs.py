"""Claude Code and Codex themselves keep a fork and answer a customer. Their model is scripted."""

from contextlib import ExitStack

import pytest

from tests import runtimes
from tests.fakes.chat import start_fake
from tests.fakes.model import Call, Say, Shell, Use, Write
from tests.jobs.workplace import CLAUDES_COMMIT, Workplace
from tests.product import Server, until

NAMES = ("claude", "codex")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("real"), AGENTCONSOLE_ALLOWED_NETWORKS="127.0.0.1")
    with ExitStack() as stack:
        models = {name: stack.enter_context(runtimes.scripted(name, server.env)) for name in NAMES}
        fakes = {platform: start_fake(platform) for platform in ("github", "telegram")}
        for closing in (*fakes.values(), server):
            stack.callback(closing.close)
        work = Workplace(server.start(), fakes, stack)
        until(lambda: set(NAMES) <= set(work.owner.get("machines/local")["runtimes"]))
        work.owner.post("rooms", name="team", kind="public")
        work.models = models
        yield work


def open_skill(runtime, skill):
    read = Shell(f'cat "$AGENTCONSOLE_SKILLS/{skill}/SKILL.md"', escalate=False)
    return Use("Skill", {"skill": f"team:{skill}"}) if runtime == "claude" else read


def until_with_no_card(work, agent, condition):
    def holds():
        assert [card for card in work.cards() if card["agent"] == agent] == []
        return condition()

    return until(holds)


@pytest.mark.parametrize("name", NAMES)
def test_the_fork_keepers_commands_need_no_card(work, name):
    github, me = work.fakes["github"], work.me["github"]
    upstream = github.add_chat(name, "external", owner="makers", installed=False)
    fork, repository = work.add_repository(name, kind="external")
    github.git(fork, "fetch", "-q", github.repos[upstream].path, "+main:main")
    patch = github.push(fork, me, {"check.sh": "cat new.txt limit.txt"})
    github.push(upstream, me, {"new.txt": "From upstream\n"})
    github.tag(upstream, "v2")
    given = {"repository": repository, "upstream": f"makers/{name}", "checks": "sh check.sh"}
    [agent] = work.apply("fork-keeper", channel="team", runtime=name, **given)["agents"]

    def rewrite(_):
        [worktree] = work.server.data.glob(f"daemon/sessions/{session.id}/work*")
        return Write(str(worktree / "limit.txt"), "limit = 50\n")

    work.models[name].script(
        open_skill(name, "carry-patches"),
        Shell(f'git fetch --no-tags {github.clone_url(upstream)} "+refs/tags/*:refs/upstream/*"'),
        Shell(f'git reset --hard refs/upstream/v2 && git merge -s ours --no-ff -m "Start" {patch}'),
        Shell(f"git cherry-pick {patch} 2>&1 | sed -n '1,20p'"),
        rewrite,
        Shell(f"sh check.sh && {CLAUDES_COMMIT}"),
        Call("push"),
        Call("open_pull_request", {"title": "Move to v2"}),
        Say("Opened."),
    )
    session = work.owner.start(agent, "Catch up with upstream.", room="team")
    until_with_no_card(work, agent, lambda: work.owner.get(session.route)["answer"])

    head = github.pull(fork, 1)["head"]["sha"]
    files = github.git(fork, "ls-tree", "--name-only", head).split()
    assert files == ["README.md", "check.sh", "limit.txt", "new.txt"]
    assert "Decide on each" in work.models[name].last


@pytest.mark.parametrize("name", NAMES)
def test_support_has_its_skill_and_tools_and_a_customer_raises_no_card(work, name):
    telegram, model, agent = work.fakes["telegram"], work.models[name], f"support-{name}"
    chat, group = work.add_place("telegram", f"customers-{name}", "public")
    work.apply("support", name=agent, group=group, channel="team", product="Shop", runtime=name)
    page = {"title": "Export", "text": "It is under Billing.", "audience": "external"}
    work.owner.post("knowledge/pages", path=name, publish=True, **page)
    model.script(
        open_skill(name, "answer-customer"),
        Call("read_knowledge", {"page": name}),
        Shell(f"touch {work.server.folder}/ran"),
        *[Say("Look under Billing.")] * 2,  # A denial can bring one more prompt.
    )
    telegram.say(chat, telegram.add_person(f"robin-{name}"), "How do I export my invoices?")
    until_with_no_card(work, agent, lambda: telegram.messages(chat))

    assert "Look under Billing." in telegram.messages(chat)[0].text
    assert "Find the answer" in model.last and "It is under Billing." in model.last
    assert not (work.server.folder / "ran").exists()
