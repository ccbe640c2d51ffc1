"""Releases. A draft has no tag yet, and only those who may push see it."""

from tests.fakes.github import spec
from tests.fakes.github.checks import Checks
from tests.fakes.github.routing import found, invalid, route
from tests.fakes.github.state import locked


class Releases(Checks):
    @locked
    def release(self, chat, person, tag, name="", body="", prerelease=False, draft=False):
        repo = self.repos[chat]
        release = self.new(tag_name=tag, name=name or None, body=body or None, draft=True)
        release |= {"prerelease": prerelease, "author": self.users[person], "published_at": None}
        release |= {"html_url": f"{repo.record['html_url']}/releases/tag/{tag}"}
        repo.releases[release["id"]] = release | {"target_commitish": "main"}
        if draft:
            self.announce_release(chat, release["id"], person, "created")
        else:
            self.publish(chat, release["id"], person, "created")
        return release["id"]

    @locked
    def publish(self, chat, id, person, *earlier_actions):
        repo = self.repos[chat]
        release = repo.releases[id]
        if not repo.resolve(f"refs/tags/{release['tag_name']}"):
            self.tag(chat, release["tag_name"])
        release |= {"draft": False, "published_at": self.stamp()}
        last = "prereleased" if release["prerelease"] else "released"
        for action in (*earlier_actions, "published", last):
            self.announce_release(chat, id, person, action)

    @locked
    def attach(self, chat, id, name, size):
        asset = self.new(name=name, size=size, state="uploaded")
        self.repos[chat].releases[id].setdefault("assets", []).append(asset)

    def announce_release(self, chat, id, person, action):
        payload = {"action": action, "release": self.repos[chat].releases[id]}
        self.emit("release", payload, chat, person)

    @locked
    def releases(self, chat):
        return spec.as_model("list[Release]", list(self.repos[chat].releases.values()))


def visible(call):
    sees_drafts = call.fake.may(call.token, call.repo, "contents:write")
    return [
        each for each in reversed(call.repo.releases.values()) if sees_drafts or not each["draft"]
    ]


@route("GET", "/repos/{repo}/releases", "contents:read")
def releases(call):
    return call.page(visible(call))


@route("GET", "/repos/{repo}/releases/latest", "contents:read")
def latest(call):
    return found([each for each in visible(call) if not (each["draft"] or each["prerelease"])])[0]


@route("GET", "/repos/{repo}/releases/tags/{ref}", "contents:read")
def by_tag(call, ref):
    return found([each for each in visible(call) if each["tag_name"] == ref and not each["draft"]])[
        0
    ]


@route("GET", "/repos/{repo}/releases/{id}", "contents:read")
def release(call, id):
    return found([each for each in visible(call) if each["id"] == id])[0]


@route("PATCH", "/repos/{repo}/releases/{id}", "contents:write")
def change_release(call, id):
    record = release(call, id)
    if len(call.body.get("body", "")) > 125_000:
        raise invalid("body is too long (maximum is 125000 characters)", field="body")
    was_draft = record["draft"]
    record |= call.body | {"updated_at": call.fake.stamp()}
    call.fake.announce_release(call.repo.id, id, call.token.person, "edited")
    if was_draft and not record["draft"]:
        call.fake.publish(call.repo.id, id, call.token.person)
    return record
