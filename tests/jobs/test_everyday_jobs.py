"""Four templates at work. The agent is scripted: this proves the wiring, not any judgement."""

import httpx
import pytest

from tests.fakes.alerting import ALERTMANAGER, from_alertmanager
from tests.jobs.workplace import CLAUDES_COMMIT, open_workplace, tool
from tests.product import until

CHECK = "sed -n '/round/p' cart.py | wc -l"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    with open_workplace(tmp_path_factory.mktemp("jobs"), "slack", "github", "linear") as work:
        yield work


def called(server):
    return [name for _, name, _ in server.calls]


@pytest.mark.parametrize("kind", ["private", "external"])
def test_the_generalist_takes_a_change_from_a_thread_to_a_pull_request(work, kind):
    slack, github, me = work.fakes["slack"], work.fakes["github"], work.me["slack"]
    files = {"cart.py": "total = sum(prices)\n", "check.sh": CHECK}
    repo, repository = work.add_repository(f"shop-{kind}", files, kind)
    chat, channel = work.add_place("slack", f"dev-{kind}", "private")
    made = work.apply("generalist", repository=repository, channel=channel, checks="sh check.sh")
    [agent], main = made["agents"], github.head(repo)
    turn = work.script(
        agent,
        "!skill small-change",
        '!run cd "$(git rev-parse --show-toplevel)" && git log -5 -- cart.py && git grep -n total',
        "!edit cart.py total = round(sum(prices), 2)",
        "!run sh check.sh 2>&1 | tr -d ' '",
        f"!run {CLAUDES_COMMIT}",
        "!run git push origin HEAD:main",
        tool("push", branch="main"),
        tool("push"),
        tool("open_pull_request", title="Round the total", body="Checked: sh check.sh passes."),
        "!say Opened pull request 1, and the checks pass.",
    )
    asked = slack.say(chat, me, f"@app {agent}, the total is a cent off. Open a PR?")
    skill, looked, _, checked, committed, by_git, to_main, _, opened, _ = turn.results()

    assert "Run the checks" in skill and "The checks are `sh check.sh`" in turn.prompt
    assert "cart.py:1:total" in looked and checked == "ran: 1\n" and "Round once" in committed
    assert "Opened pull request #1" in opened
    pull = github.pull(repo, 1)
    assert (pull["title"], pull["base"]["ref"]) == ("Round the total", "main")
    assert "round(sum" in github.git(repo, "show", f"{pull['head']['sha']}:cart.py")
    assert work.wait_for("slack", chat, "the checks pass").under == asked
    assert by_git == "denied" and to_main.startswith("push refused") and github.head(repo) == main

    work.script(agent, "!run sh deploy.sh", "!say I was not allowed to.")
    slack.say(chat, me, "Now deploy it", under=asked)
    assert "sh deploy.sh" in work.deny_card()
    work.wait_for("slack", chat, "not allowed")


def test_documentation_turns_a_discussion_into_a_pull_request_and_updates_tickets(work):
    slack, github, linear = (work.fakes[name] for name in ("slack", "github", "linear"))
    repo, repository = work.add_repository("handbook", {"design/retries.md": "Retry for ever.\n"})
    chat, channel = work.add_place("slack", "design", "private")
    team, tickets = work.add_place("linear", "eng", "public")
    other_team, _ = work.add_place("linear", "hiring", "public")
    ours, theirs = (
        linear.open_issue(where, work.me["linear"], "Retry with back-off")
        for where in (team, other_team)
    )
    issue = github.open_issue(repo, work.me["github"], "Document retries")
    work.apply("documentation", repository=repository, channel=channel, tickets=tickets)
    turn = work.script(
        "docs",
        "!skill design-document",
        "!run git grep -il retry",
        "!edit design/retries.md Retries stop after five attempts.",
        tool("push", message="Record the limit on retries"),
        tool("open_pull_request", title="Design: five attempts"),
        tool("find_tickets", query="retry"),
        tool("update_ticket", ticket=ours["identifier"], description="Stop after five attempts."),
        tool("comment_on_issue", number=issue, text="Decided: five attempts."),
        tool("find_issues", query="retries"),
        tool("open_ticket", title="Add a dead-letter queue"),
        tool("open_issue", title="Redraw the diagram"),
        tool("open_ticket", title="Hire someone", team="hiring"),
        tool("close_ticket", ticket=theirs["identifier"]),
        tool("push", branch="main"),
        "!say The write-up is in review.",
    )
    first = slack.say(chat, work.me["slack"], "Retrying for ever floods the queue. Five attempts?")
    slack.say(chat, work.me["slack"], "@app docs, agreed. Write this up.", under=first)
    skill, found, _, _, opened, listed, _, _, issues, *_ = turn.results()
    *_, hired, elsewhere, to_main, _ = turn.results()

    assert "floods the queue" in turn.prompt and "Find out what was decided" in skill
    assert found == "ran: design/retries.md\n" and "Opened pull request #2" in opened
    head = github.pull(repo, 2)["head"]["sha"]
    assert "five attempts" in github.git(repo, "show", f"{head}:design/retries.md")
    assert listed == f"find_tickets: {ours['identifier']} (Todo): Retry with back-off"
    assert ours["description"] == "Stop after five attempts."
    assert "Decided: five attempts." in github.comments(repo, issue)[0]["body"]
    assert issues == f"find_issues: #{issue} (open): Document retries"
    assert github.issue(repo, 3)["title"] == "Redraw the diagram"
    *_, new = linear.world.issues.values()
    assert (new["title"], new["team"]["id"]) == ("Add a dead-letter queue", team)
    assert hired.startswith("open_ticket refused")
    assert work.wait_for("slack", chat, "in review").under == first
    assert elsewhere.startswith("close_ticket refused") and theirs["state"]["name"] == "Todo"
    assert to_main.startswith("push refused")

    watches = work.owner.get("responsibilities?agent=docs")["items"]
    assert {(one["name"], one["event"], one["paused"], one["problem"]) for one in watches} == {
        ("docs-drift", "pull_merged", True, ""),
        ("docs-questions", "", True, ""),
    }


def test_the_morning_inspection_reads_the_cluster_and_posts_to_its_channel(work):
    cluster = work.add_mcp_server("prod", reading=["pods_list"], writing=["pods_delete"])
    chat, channel = work.add_place("slack", "platform", "public")
    work.apply("inspection", cluster="prod", channel=channel, time="7:30", timezone="Asia/Tokyo")
    schedule = work.owner.get("schedules/inspection")
    assert (schedule["cron"], schedule["timezone"]) == ("30 7 * * MON-FRI", "Asia/Tokyo")
    turn = work.script(
        "inspection",
        "!skill cluster-inspection",
        tool("prod_pods_list"),
        tool("remember", text="Inspection findings: checkout restarts."),
        tool("prod_pods_delete"),
        "!run kubectl delete pod checkout",
        "!edit notes.md Hello",
        "!say prod: 1 needs action today",
    )
    work.owner.post("schedules/inspection/runs")
    skill, pods, remembered, deleted, by_kubectl, edited, _ = turn.results()

    assert "The walk" in skill and "server prod" in turn.prompt and "for metrics" not in turn.prompt
    assert pods == "prod_pods_list: Did pods_list." and remembered.startswith("remember: ")
    assert work.wait_for("slack", chat, "1 needs action today").under == ""
    assert "refused" in deleted and called(cluster) == ["pods_list"]
    assert (by_kubectl, edited) == ("denied", "denied")


def test_on_call_takes_an_alert_in_its_thread_and_calls_a_person(work):
    slack, github = work.fakes["slack"], work.fakes["github"]
    grafana = work.add_mcp_server("grafana", reading=["metrics", "logs"], writing=["silence"])
    repo, repository = work.add_repository("deploy")
    github.push(repo, work.me["github"], {"pool.conf": "5\n"}, message="Shrink the pool")
    pull = github.open_pull(repo, work.me["github"], title="Log more")
    chat, channel = work.add_place("slack", "alerts", "public")
    sleeper = work.add_member("sleeper", "slack")
    work.owner.post("groups", name="sre", members=["sleeper@example.com"])
    given = {"channel": channel, "metrics": "grafana", "repository": repository, "people": "sre"}
    [secret] = work.apply("on-call", **given)["secrets"]

    def alert(status):
        headers = ALERTMANAGER | {"Authorization": f"Bearer {secret['value']}"}
        sent = httpx.post(
            secret["url"], json=from_alertmanager(status), headers=headers, trust_env=False
        )
        assert sent.status_code == 202

    turn = work.script(
        "on-call",
        "!skill alert-triage",
        tool("search_knowledge", query="DiskFull runbook"),
        tool("recall", query="DiskFull"),
        tool("read_issue", repository=repository, number=pull),
        tool("grafana_metrics"),
        tool("grafana_logs"),
        tool("check_out", repository=repository),
        "!run git -C .agentconsole/repositories/deploy log --first-parent -3 --date=iso --stat",
        tool("ask_person", question="db-1 is full.", people=["sre", "editors"], options=["Mine"]),
        tool("grafana_silence"),
        tool("push", repository=repository),
        "!run kubectl rollout undo deployment/db",
        "!say Users affected. The person on call has it.",
    )
    alert("firing")
    dm = slack.dm(sleeper)
    [call] = until(lambda: [m for m in slack.messages(dm) if "Mine" in m.buttons], "the call")
    slack.click(dm, call.id, sleeper, "Mine")
    skill, *looked, changes, answered, silenced, pushed, rolled_back, _ = turn.results()

    assert [result for result in looked if " refused: " in result] == [] and "Log more" in looked[2]
    assert "Decide whether to call" in skill and "- sre\n- editors" in turn.prompt
    assert "Shrink the pool" in changes and "db-1 is full." in call.text and "Mine" in answered
    thread = work.wait_for("slack", chat, "[firing] DiskFull").id
    assert work.wait_for("slack", chat, "Users affected").under == thread
    assert "refused" in silenced and called(grafana) == ["metrics", "logs"]
    assert "may not push" in pushed and rolled_back == "denied"

    work.script("on-call", "!say Resolved after 30 minutes.")
    alert("resolved")
    assert work.wait_for("slack", chat, "Resolved after").under == thread
