"""The tools for GitHub other than reviewing, and what each session may do with them."""

from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from daemon import wire
from orgs.models import AuditEntry
from platforms.github.reviews.models import OpenedPull
from platforms.github.tools import awaiting, backlog, published, releases
from platforms.models import Connection
from sessions import conversations, outbox
from sessions.models import Session
from tests.github_repository import Repo, edited, verdict

READS = {"find_issues", "read_issue", "list_pull_requests", "read_release", "await_release"}
ON_AN_ISSUE = {"read_issue", "comment_on_issue", "update_issue", "close_issue"}
ALL = READS | ON_AN_ISSUE | {"review_pull_request", "open_pull_request", "edit_release_notes"}
ALL |= {"open_issue"}


@pytest.fixture
def repo(team, connect):
    """With an issue, and a direct session that has no grant yet."""
    repo = Repo(team, connect("github"))
    repo.number = repo.fake.open_issue(repo.id, repo.person, "A bug", "It breaks", ["needs/info"])
    repo.session = team.start()
    return repo


@pytest.fixture
def granted(repo):
    repo.checkout = repo.grant(writes=True)
    return repo


def offered(team, session):
    listed = team.gateway(session).rpc("tools/list").json()["result"]["tools"]
    return {tool["name"] for tool in listed} & ALL


def audited():
    entries = AuditEntry.objects.filter(action__startswith="github.").order_by("pk")
    return [entry.action.removeprefix("github.") for entry in entries]


def comments(repo):
    return [comment["body"] for comment in repo.fake.comments(repo.id, repo.number)]


def test_a_team_without_github_is_offered_none(team):
    assert offered(team, team.start()) == set()


def test_grants_decide_what_is_offered_and_allowed(team, repo):
    there = {"repository": "acme/app", "number": repo.number}
    assert offered(team, repo.session) == set()
    assert "no repository on GitHub named acme/app" in repo.refusal("read_issue", **there)
    checkout = repo.grant(writes=False)
    assert offered(team, repo.session) == READS
    assert "> It breaks" in repo.ok("read_issue", **there)
    assert "may not write" in repo.refusal("close_issue", **there)
    checkout.may_push = True
    checkout.save()
    assert offered(team, repo.session) == ALL - {"review_pull_request"}
    assert "number: This conversation is no issue" in repo.refusal("close_issue", repository="app")
    repo.ok("close_issue", reason="not_planned", **there)
    issue = repo.fake.issue(repo.id, repo.number)
    assert (issue["state"], issue["state_reason"]) == ("closed", "not_planned")
    assert audited() == ["issue_closed"]


def test_without_a_grant_only_its_own_issue_is_in_reach(team, repo):
    other = repo.fake.open_issue(repo.id, repo.person, "Another")
    assert offered(team, repo.mention()) == ON_AN_ISSUE | {"review_pull_request"}
    repo.ok("comment_on_issue", text="Thanks, @octocat")
    assert "Thanks, @\u200boctocat" in comments(repo)[-1]
    assert repo.session.turns.count() == 1
    assert "may not read" in repo.refusal("read_issue", number=other)
    assert "may not write" in repo.refusal("comment_on_issue", number=other, text="a")
    assert "may not write" in repo.refusal("edit_release_notes", tag="v1", notes="a")
    assert "may not write" in repo.refusal("open_pull_request", title="a")
    assert "may not write" in repo.refusal("open_issue", title="a")
    assert "may not read" in repo.refusal("find_issues", query="another")


def test_an_issue_is_opened_once_although_the_answer_is_lost(granted):
    granted.fake.fail("POST", r"/issues$", 502, done=True)
    wanted = {"repository": "app", "title": "Cap retries", "body": "For @octocat"}
    assert "Opened issue #2" in granted.ok("open_issue", labels=["design"], **wanted)
    issue = granted.fake.issue(granted.id, 2)
    assert "For @\u200boctocat" in issue["body"] and issue["labels"][0]["name"] == "design"
    assert granted.ok("find_issues", repository="app", query="cap") == "#2 (open): Cap retries"
    assert "title: Give it" in granted.refusal("open_issue", repository="app", title=" ")
    assert audited() == ["issue_opened"]


def test_a_search_finds_issues_and_says_what_it_left_out(granted, monkeypatch):
    fake, find = granted.fake, partial(granted.ok, "find_issues", repository="app")
    fake.close_issue(granted.id, fake.open_issue(granted.id, granted.person, "Bug"), granted.person)
    fake.open_pull(granted.id, granted.person, title="Mend a bug that breaks it")
    assert find(query="BREAKS bug") == "#1 (open): A bug"
    assert find(query="bug", state="all") == "#2 (closed): Bug\n#1 (open): A bug"
    monkeypatch.setattr(backlog, "MAX_FOUND", 1)
    assert find(query="bug", state="all").endswith("Bug\n(There are more: add a word.)")
    monkeypatch.setattr(backlog, "MAX_SEARCHED", 1)
    assert find(query="bug").startswith("No issue has all of those words.\n(Only the newest 1 ")


def test_a_new_body_keeps_the_images_and_mentions_of_its_unchanged_lines(granted):
    old = ['<img src="https://example.com/a.png">', "![Graph](b.png) from @octocat", "```", "@all"]
    number = granted.fake.open_issue(granted.id, granted.person, "Slow", "\r\n".join(old))
    body = "\n".join([*old[:2], "@all", "![New](c.png)"])
    granted.ok("update_issue", repository="app", number=number, body=body)
    lines = granted.fake.issue(granted.id, number)["body"].split("\n")
    assert lines == [*old[:2], "@\u200ball", "\\![New](c.png)"]


def test_an_issue_is_updated(repo):
    repo.mention()
    repo.fake.close_issue(repo.id, repo.number, repo.person)
    assert "what is to change" in repo.refusal("update_issue")
    assert "remove_labels" in repo.refusal("update_issue", remove_labels=[".."])
    labels = {"add_labels": ["bug"], "remove_labels": ["needs/info", "absent"]}
    people = [repo.fake.login(repo.person), "nobody"]
    told = repo.ok("update_issue", title="Crash", body="", assignees=people, reopen=True, **labels)
    assert "would not assign nobody" in told
    issue = repo.fake.issue(repo.id, repo.number)
    assert (issue["title"], issue["body"] or "", issue["state"]) == ("Crash", "", "open")
    assert [label["name"] for label in issue["labels"]] == ["bug"]
    assert audited() == ["issue_updated"]


def test_a_pull_request_is_read_with_its_reviews_a_page_at_a_time(granted):
    number = granted.open_pull(body="Shown <!-- hidden -->")
    inline = [{"path": "app.py", "line": 10, "body": "Why?"}]
    granted.fake.review(granted.id, number, granted.person, "COMMENT", "Hm", inline)
    for n in range(11):
        granted.fake.comment(granted.id, number, granted.person, f"Note {n}")
    first, second = (
        granted.ok("read_issue", repository="app", number=number, page=n) for n in (1, 2)
    )
    for part in (granted.head, "> Shown", "'app.py', line 10:\n> Why?", "> Hm", "ask for page 2"):
        assert part in first
    assert ("hidden" in first, "Note 10" in first, "> Note 10" in second) == (False, False, True)


def test_a_private_repository_is_not_read_or_named_where_outsiders_read(team, granted):
    public = Repo(team, granted.chats, "site", "external")
    public.grant(writes=False)
    public.number = public.fake.open_issue(public.id, public.person, "Hello")
    room = team.add_room("desk", "external", team.editor)
    session = Session.objects.get(
        pk=conversations.start_session(team.editor, team.agent, "Help", place=room)
    )
    assert "> Hello" in public.ok("read_issue", session, repository="site", number=public.number)
    for tool, more in (
        ("read_issue", {"number": granted.number}),
        ("list_pull_requests", {"from_tag": "a", "to_tag": "b"}),
    ):
        assert "not public" in granted.refusal(tool, session, repository="app", **more)
    assert "one of: acme/site. " in granted.refusal("read_issue", session, repository="x")
    granted.fake.release(granted.id, granted.person, "v1", body="Private notes")
    told = granted.ok("edit_release_notes", session, repository="app", tag="v1", notes="New")
    assert "Private notes" not in told


def test_private_talk_reaches_a_public_repository_only_through_an_editor(team, granted):
    granted.fake.set_visibility(granted.id, "public")
    granted.fake.lose_webhooks()
    asked = {"repository": "app", "number": granted.number}
    assert "pending" in granted.ok("comment_on_issue", text="Our plans", **asked)
    approval = granted.decide("deny")
    assert "text: Our plans" in approval.operation["input"]
    assert (comments(granted), audited()) == ([], [])
    granted.ok("comment_on_issue", text="Fixed", **asked)
    granted.decide("allow_once")
    [posted] = comments(granted)
    assert posted.endswith("Fixed")
    long = {"repository": "app", "tag": "v1", "notes": "a" * wire.MAX_INLINE_CHARS}
    assert "a card holds" in granted.refusal("edit_release_notes", **long)

    granted.ok("comment_on_issue", text="Later", **asked)
    granted.checkout.delete()
    granted.decide("allow_once")
    assert (len(comments(granted)), audited()[-1]) == (1, "failed")


def test_in_a_public_issue_it_comments_unasked_and_links_to_no_session(team, connect):
    repo = Repo(team, connect("github"), kind="external")
    repo.number = repo.fake.open_issue(repo.id, repo.person, "A bug")
    repo.mention()
    assert "Commented" in repo.ok("comment_on_issue", text="On it")
    assert comments(repo)[-1].endswith("On it")


def test_on_an_outsiders_pull_request_it_can_only_review_and_comment(team, granted):
    issue = granted.number
    granted.open_pull()
    granted.ask_for_review()
    Session.objects.filter(pk=granted.session.pk).update(is_untrusted=True)
    tools = {"review_pull_request", "read_issue", "comment_on_issue"}
    assert offered(team, granted.session) == tools
    assert "outsider's" in granted.refusal("read_issue", number=issue)
    assert "outsider's" in granted.refusal("comment_on_issue", number=issue, text="a")
    answer = team.gateway(granted.session).rpc("tools/call", name="close_issue", arguments={})
    assert "error" in answer.json()
    granted.ok("comment_on_issue", text="Thanks")
    granted.ok("review_pull_request", **verdict())
    assert audited() == ["commented", "reviewed"]


def test_a_comment_is_posted_once_and_an_unknown_outcome_is_called_that(repo):
    repo.mention()
    repo.fake.fail("POST", r"/comments$", 502, done=True)
    repo.ok("comment_on_issue", text="Once")
    assert sum("Once" in body for body in comments(repo)) == 1
    repo.fake.fail("POST", r"/comments$", 502, times=6)
    assert "may or may not" in repo.refusal("comment_on_issue", text="Twice")
    repo.fake.fail("POST", r"/comments$", 422)
    assert "Not done" in repo.refusal("comment_on_issue", text="Thrice")
    assert audited() == ["commented", "failed", "failed"]


@pytest.mark.parametrize("was_sent", [False, True])
def test_a_stop_ends_a_write_and_one_that_may_have_gone_out_is_audited(team, repo, was_sent):
    repo.mention()
    repo.fake.fail("POST", r"/comments$", 502, times=1)
    repo.begin("comment_on_issue", text="Never")
    if was_sent:
        outbox.deliver_due()
    conversations.stop_session(team.member, repo.session.pk)
    repo.chats.settle()
    assert not any("Never" in body for body in comments(repo))
    assert audited() == ["failed"] * was_sent


def test_a_paused_or_uninstalled_app_is_named_as_the_cause(team, granted):
    asked = {"repository": "app", "number": granted.number}
    Connection.objects.update(paused=True)
    assert "is paused" in team.gateway(granted.session).refusal("close_issue", **asked)
    Connection.objects.update(paused=False)
    granted.fake.uninstall(granted.id)
    granted.fake.lose_webhooks()
    assert "no longer installed" in granted.refusal("close_issue", **asked)


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_pull_request_is_opened_once_and_its_author_is_recorded(granted, is_lost):
    session, asked = granted.session, {"repository": "app", "title": "Mend it", "body": "For @a"}
    assert "call push first" in granted.refusal("open_pull_request", **asked)
    assert not OpenedPull.objects.exists()
    assert "has pushed" in granted.refusal("open_pull_request", branch="theirs", **asked)
    granted.fake.push(granted.id, granted.fake.bot, {"app.py": edited(1)}, session.branch)
    if is_lost:
        granted.fake.fail("POST", r"/pulls$", 502, done=True)
        granted.begin("open_pull_request", **asked)
        outbox.deliver_due()
        assert OpenedPull.objects.of(granted.place, 2, session.branch).session == session
        assert OpenedPull.objects.of(granted.place, 2) is None
    assert "Opened pull request #2" in granted.ok("open_pull_request", **asked)
    assert "/pull/2" in granted.ok("open_pull_request", **asked)
    pull, opened = granted.fake.pull(granted.id, 2), OpenedPull.objects.get()
    assert (pull["title"], pull["base"]["ref"]) == ("Mend it", "main")
    assert pull["body"].endswith("For @\u200ba")
    assert (opened.number, opened.session, opened.runtime) == (2, session, "fake")
    assert audited() == ["failed", "pull_opened"]


def test_the_pull_requests_between_two_tags_are_listed(granted, monkeypatch):
    fake, chat, person = granted.fake, granted.id, granted.person

    def merge(title, **how):
        fake.merge(chat, fake.open_pull(chat, person, title=title, labels=["fix"]), person, **how)

    merge("Before")
    fake.tag(chat, "app/v1")
    merge("Merged")
    fake.close_issue(chat, fake.open_pull(chat, person, title="Closed"), person)
    merge("Squashed", squash=True)
    fake.tag(chat, "app/v2")
    merge("After")
    tags = {"repository": "app", "from_tag": "app/v1", "to_tag": "app/v2"}
    listed = granted.ok("list_pull_requests", **tags).splitlines()[1:]
    assert listed == ["#3 by member [fix]: Merged", "#5 by member [fix]: Squashed"]
    assert "comes first" in granted.ok("list_pull_requests", **tags | {"from_tag": "main"})
    assert "does not exist" in granted.refusal("list_pull_requests", **tags | {"to_tag": "v9"})
    assert "to_tag" in granted.refusal("list_pull_requests", **tags | {"to_tag": "../../x"})
    monkeypatch.setattr(releases, "COMMITS_A_PAGE", 2)
    assert "ask for page 2" in granted.ok("list_pull_requests", **tags)
    assert granted.ok("list_pull_requests", page=2, **tags).splitlines()[1:] == listed[1:]


@pytest.mark.parametrize("draft", [False, True])
def test_release_notes_are_edited_and_the_earlier_ones_are_kept(granted, draft):
    granted.fake.release(granted.id, granted.person, "v1", body="Old", draft=draft)
    asked = {"repository": "app", "notes": "Thanks, @octocat", "title": "One"}
    assert "no release with the tag v2" in granted.refusal("edit_release_notes", tag="v2", **asked)
    granted.fake.fail("PATCH", r"/releases/", 502, done=True)
    assert "The notes were:\n> Old" in granted.ok("edit_release_notes", tag="v1", **asked)
    [release] = granted.fake.releases(granted.id)
    assert (release["name"], release["body"]) == ("One", "Thanks, @\u200boctocat")
    assert (release["draft"], audited()[-1]) == (draft, "release_edited")


def test_a_summary_goes_above_the_changelog_once_however_often_it_is_written(granted):
    changelog = "<details>\r\n\r\n* A fix by @octocat\r\n</details>"
    granted.fake.release(granted.id, granted.person, "v1", body=changelog)
    asked = {"repository": "app", "tag": "v1", "above": True}
    granted.ok("edit_release_notes", notes=f"First\n```\n{releases.ENDS}", **asked)
    granted.fake.fail("PATCH", r"/releases/", 502, done=True)
    granted.ok("edit_release_notes", notes="Second, @all", **asked)
    [release] = granted.fake.releases(granted.id)
    summary = f"{releases.BEGINS}\n\nSecond, @\u200ball\n\n{releases.ENDS}"
    assert release["body"] == f"{summary}\n\n{changelog}"


def test_a_listed_pull_request_names_the_issues_that_it_mentions(granted):
    fake, chat, person = granted.fake, granted.id, granted.person
    fake.tag(chat, "v1")
    body = f"Part of #1. See {fake.url}/acme/app/issues/7, other/app#8 and #1. <!-- Fixes #9 -->"
    fake.merge(chat, fake.open_pull(chat, person, title="Mend", body=body), person)
    listed = granted.ok("list_pull_requests", repository="app", from_tag="v1", to_tag="main")
    assert listed.endswith("Mend (mentions #1, #7)")


def test_a_release_is_read_with_its_checks_and_files(granted):
    fake, chat = granted.fake, granted.id
    read = partial(granted.ok, "read_release", repository="app", tag="app/v1")
    release = fake.release(chat, granted.person, "app/v1", body="The changelog")
    assert all(part in read() for part in ("before it: none", "commit: none", "> The changelog"))
    fake.finish_check(chat, fake.head(chat), "build", "success")
    fake.set_status(chat, fake.head(chat), "deploy", "pending")
    fake.attach(chat, release, "app.tar.gz", 2048)
    assert "1 passed, 0 failed, 1 unfinished" in read()
    assert "- app.tar.gz: 2,048 bytes, uploaded" in read()
    fake.finish_check(chat, fake.head(chat), "publish", "timed_out")
    assert "1 passed, 1 failed, 1 unfinished\n- publish: timed_out" in read()
    fake.release(chat, granted.person, "v2", draft=True)
    assert "no published release" in granted.refusal("read_release", repository="app", tag="v2")


def await_release(repo):
    """Returns a function that looks as the sweep does, and gives the outcome if there is one."""
    repo.fake.release(repo.id, repo.person, "v1")
    repo.begin("await_release", repository="app", tag="v1")

    def look(minutes_later=0):
        repo.session.calls.update(created_at=timezone.now() - timedelta(minutes=minutes_later))
        awaiting.look_at_all()
        return repo.session.calls.get().result

    return look


def test_a_release_is_awaited_until_its_checks_have_finished(granted):
    fake, chat, look = granted.fake, granted.id, await_release(granted)
    assert look() == ""  # Its workflow has yet to start.
    fake.set_status(chat, fake.head(chat), "deploy", "pending")
    assert look(minutes_later=10) == ""
    fake.set_status(chat, fake.head(chat), "deploy", "success")
    fake.fail("GET", "/check-runs", 502, times=100)
    assert look() == ""
    fake.plans.clear()
    assert "1 passed, 0 failed, 0 unfinished" in look()


@pytest.mark.parametrize("cause", ["no check", "endless", "withdrawn"])
def test_waiting_for_a_release_comes_to_an_end(granted, cause):
    look = await_release(granted)
    if cause == "no check":
        assert "commit: none" in look(minutes_later=6)
    elif cause == "endless":
        granted.fake.set_status(granted.id, granted.fake.head(granted.id), "deploy", "pending")
        assert "1 unfinished" in look(minutes_later=61)
    else:
        granted.checkout.delete()
        assert "may not read" in look()


@pytest.mark.parametrize(
    ("tag", "before"),
    [
        ("v1.10.0", "v1.9.0"),
        ("v1.8.1", "v1.8.0"),
        ("v1.10.0-rc.1", "v1.9.0"),
        ("cli-v1.9.5", None),
        ("spring", "cli-v1.9.5"),
    ],
)
def test_the_stable_release_before_goes_by_number_and_prefix(tag, before):
    tags = "v1.8.0 v1.9.0 v1.8.1 v1.9.9 v1.10.0-rc.1 v1.9.1-beta cli-v1.9.5 spring v1.10.0"
    listed = [
        {"tag_name": name, "prerelease": name == "v1.9.9", "published_at": f"2030-01-0{day}"}
        for day, name in enumerate(tags.split(), 1)
    ]
    [release] = [each for each in listed if each["tag_name"] == tag]
    draft = {"tag_name": "v1.9.8", "prerelease": False, "published_at": None}
    assert published.stable_before(release, [draft, *listed]) == before
