"""Review and release at work. The agent is scripted: this proves the wiring, not any judgement."""

import pytest

from tests.jobs.workplace import open_workplace, tool
from tests.product import until

WRITTEN_BY = {
    "claude": "Add a cart\n\nCo-Authored-By: Claude <noreply@anthropic.com>",
    "codex": "Add a tax\n\nCo-authored-by: Codex <noreply@openai.com>",
}
KEYS = {"ANTHROPIC_API_KEY": "dummy-key-one", "OPENAI_API_KEY": "dummy-key-two"}
CHANGELOG = "## What's Changed\n* Share a cart by @owner in #3\n* Mend the export by @owner in #4"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder, runtimes = tmp_path_factory.mktemp("jobs"), ("scripted", "claude", "codex")
    with open_workplace(folder, "slack", "github", runtimes=runtimes) as work:
        yield work


@pytest.mark.parametrize(
    ("kind", "author", "other"), [("private", "claude", "codex"), ("external", "codex", "claude")]
)
def test_a_pull_request_is_reviewed_on_the_other_runtime(work, kind, author, other):
    github, me = work.fakes["github"], work.me["github"]
    repo, repository = work.add_repository(f"cart-{kind}", {"check.sh": "echo 3 passed"}, kind)
    unrelated = github.open_issue(repo, me, "Something else")
    made = work.apply("code-review", repository=repository, checks="sh check.sh", runtime=author)
    [agent] = made["agents"]
    work.owner.call("PATCH", f"agents/{agent}", secrets=KEYS)
    finding = {"path": "cart.py", "line": 1, "body": "**Must fix**: an empty cart raises."}
    verdict = {"summary": "It fails on an empty cart.", "not_verified": "The browser."}
    turn = work.script(
        agent,
        "!env RUNTIME",
        "!skill review-pull-request",
        "!run git log --oneline origin/main..HEAD && git diff origin/main...HEAD | sed -n 1,200p",
        "!run sh check.sh 2>&1",
        "!edit cart.py total = sum(prices)",
        tool("push"),
        tool("close_issue", number=unrelated),
        tool("review_pull_request", verdict="request_changes", comments=[finding], **verdict),
        "!say NO_REPLY",
    )
    files = {"cart.py": "total = prices[0]\n"}
    number = github.open_pull(repo, me, files, message=WRITTEN_BY[author])
    runtime, skill, diff, checked, edited, pushed, closed, *_ = turn.results()

    assert "Keep only what you can show" in skill and "`sh check.sh`" in turn.prompt
    assert "+total = prices[0]" in diff and checked == "ran: 3 passed\n"
    [review] = github.reviews(repo, number)
    assert (review["state"], review["comments"][0]["path"]) == ("CHANGES_REQUESTED", "cart.py")
    [check] = until(lambda: [run for run in github.check_runs(repo) if run["conclusion"]])
    assert (check["name"], check["conclusion"]) == (agent, "failure")
    assert runtime == other
    assert edited == "denied" and "may not push" in pushed and "may not write" in closed
    assert github.issue(repo, unrelated)["state"] == "open"


@pytest.mark.parametrize("kind", ["private", "external"])
def test_a_release_is_written_up_and_only_the_fully_fixed_issue_is_closed(work, kind):
    github, me = work.fakes["github"], work.me["github"]
    repo, repository = work.add_repository(f"shop-{kind}", kind=kind)
    _, elsewhere = work.add_repository(f"other-{kind}")
    chat, channel = work.add_place("slack", f"releases-{kind}", "private")
    whole, part = (github.open_issue(repo, me, text) for text in ("Share", "CSV and PDF break"))
    github.release(repo, github.bot, "v1.0.0")  # Ours starts nothing, however late we hear of it.
    [agent] = work.apply("release", repository=repository, channel=channel)["agents"]
    github.merge(repo, github.open_pull(repo, me, title="Share a cart", body="For #1"), me)
    github.release(repo, me, "v1.1.0-rc.1", prerelease=True)
    github.merge(repo, github.open_pull(repo, me, title="Mend the export", body="Part of #2"), me)
    github.finish_check(repo, github.head(repo), "publish", "success")
    summary = "## Features\n- **Shared carts.** (#3)"
    turn = work.script(
        agent,
        "!skill write-up-release",
        tool("read_release", tag="v1.1.0"),
        tool("list_pull_requests", from_tag="v1.0.0", to_tag="v1.1.0"),
        "!run git log --oneline --first-parent v1.0.0..v1.1.0; git diff --stat v1.0.0 v1.1.0",
        tool("read_issue", number=part),
        tool("edit_release_notes", tag="v1.1.0", notes=summary, above=True),
        tool("comment_on_issue", number=whole, text="Fixed in v1.1.0 by #3."),
        tool("close_issue", number=whole),
        tool("comment_on_issue", number=part, text="v1.1.0 mends CSV. PDF remains."),
        "!edit README.md Changed",
        tool("close_issue", repository=elsewhere, number=1),
        "!say v1.1.0 is out. Closed #1, and left #2 open.",
    )
    github.release(repo, me, "v1.1.0", body=CHANGELOG)
    skill, release, merged, log, issue, *_, edited, refused, _ = turn.results()

    assert "Close only what is fully fixed" in skill and "Tag: v1.1.0\n" in turn.prompt
    assert "before it: v1.0.0" in release and "1 passed, 0 failed, 0 unfinished" in release
    assert "Share a cart (mentions #1)" in merged and "Mend the export (mentions #2)" in merged
    assert "Merge pull request #4" in log and "CSV and PDF break" in issue
    notes = github.releases(repo)[-1]["body"]
    assert notes.endswith(CHANGELOG) and summary in notes.removesuffix(CHANGELOG)
    assert [github.issue(repo, number)["state"] for number in (whole, part)] == ["closed", "open"]
    assert "PDF remains" in github.comments(repo, part)[0]["body"]
    work.wait_for("slack", chat, "v1.1.0 is out")
    assert edited == "denied" and "no repository on GitHub named" in refused
    assert len(work.owner.get(f"sessions?agent={agent}")["items"]) == 1  # None for the candidate.

    # Asked in the channel, it starts on the base branch, and still has the tags to compare.
    turn = work.script(agent, "!run git log --oneline --first-parent v1.0.0..v1.1.0")
    work.fakes["slack"].say(chat, work.me["slack"], f"@{agent} write up v1.1.0 again")
    assert "Merge pull request #4" in turn.results()[0]
