"""Those outside the product: senders, Slack, and an editor who decides. All of them retry."""

import time
from contextlib import suppress

import httpx

from tests.product import PATIENCE, until
from tests.proof.faults.plan import AGENTS
from tests.proof.faults.record import OPERATION

AWAY = (502, 503, 504)


class People:
    def __init__(self, api, url, slack, jobs, stopping):
        self.api, self.url, self.slack, self.jobs, self.stopping = api, url, slack, jobs, stopping
        self.http = httpx.Client(timeout=PATIENCE, trust_env=False)
        self.threads, self.acknowledged, self.retries, self.clicked = {}, set(), 0, {}

    def settle_in(self):
        """A room, a Slack channel, and a webhook for each agent."""
        api, slack = self.api, self.slack
        api.post("rooms", name="ops", kind="public", agents=AGENTS)
        self.hooks = {
            agent: api.post(
                "webhooks",
                name=agent,
                agent=agent,
                place="ops",
                prompt="{{ job }}",
                key="{{ thread }}",
                per_minute=6000,
            )
            for agent in AGENTS
        }
        slack.page_size, self.person = 200, slack.add_person("owner")
        self.dm, self.channel = slack.dm(self.person), slack.add_chat("ops", "public", self.person)
        given = {"platform": "slack", "name": "chat", "base_url": slack.url}
        api.post("connections", **given, credentials=slack.credentials)
        until(slack.is_listening, "the socket to Slack")
        slack.say(self.dm, self.person, api.post("link-codes")["code"])
        until(lambda: any("now linked" in m.text for m in slack.messages(self.dm)), "the link")
        api.post("connections/chat/test")
        [place] = [p["id"] for p in api.get("places")["items"] if p["remote_id"] == self.channel]
        api.call("PATCH", f"places/{place}", wakes_a_minute=1000)
        for agent in AGENTS:
            api.call("PUT", f"places/{place}/agents/{agent}", open_to_all=True)

    def request(self, method, path, token, key="", body=None, fine=()):
        headers = {"Authorization": f"Bearer {token}"} | ({"Idempotency-Key": key} if key else {})
        while not self.stopping.is_set():
            with suppress(httpx.TransportError):
                response = self.http.request(method, self.url + path, json=body, headers=headers)
                if response.status_code not in AWAY:
                    assert response.is_success or response.status_code in fine, (
                        f"{method} {path}: {response.status_code} {response.text}"
                    )
                    return response.json()
            self.retries += 1
            self.stopping.wait(0.2)
        raise InterruptedError

    def call(self, method, route, **more):
        return self.request(method, f"/api/v1/orgs/default/{route}", self.api.token, **more)

    def send(self, job):
        for _ in range(1 + job.is_sent_twice):
            getattr(self, f"send_to_{job.route}")(job)
        self.acknowledged.add(job.number)

    def send_to_room(self, job):
        # A repeat goes to the same address as the first try, even one that opened the thread.
        opener, thread = self.threads.get(("room", job.thread), (job, None))
        route = "rooms/ops/threads" + ("" if opener is job else f"/{thread}/messages")
        sent = self.call("POST", route, key=job.text, body={"text": f"@{job.agent} {job.text}"})
        self.threads["room", job.thread] = opener, sent["thread"]

    def send_to_webhook(self, job):
        hook, body = self.hooks[job.agent], {"job": job.text, "thread": job.thread}
        self.request("POST", httpx.URL(hook["url"]).path, hook["secret"], job.text, body)

    def send_to_slack(self, job):
        """Slack has it from here on. A mention comes as two events anyway, so it is said once."""
        if job.number not in self.acknowledged:
            root, text = self.threads.get(("slack", job.thread)), f"@app {job.agent} {job.text}"
            said = self.slack.say(self.channel, self.person, text, under=root)
            self.threads["slack", job.thread] = root or said
            self.acknowledged.add(job.number)

    def keep_slack_going(self):
        while not self.stopping.wait(1):
            self.slack.retry()
            self.slack.forget_rates()

    def keep_deciding(self):
        while not self.stopping.wait(0.5):
            for approval in self.call("GET", "approvals?state=pending")["items"]:
                job = self.jobs[int(OPERATION.search(str(approval["operation"]))[1])]
                if job.is_decided_in_slack:
                    self.click(job)
                    continue
                body = {"decision": "allow_once" if job.is_allowed else "deny"}
                self.call("POST", f"approvals/{approval['id']}/decision", body=body, fine=[409])

    def click(self, job):
        """Again after a while, as a person would whose click seems to have done nothing."""
        if time.monotonic() < self.clicked.get(job.number, 0):
            return
        for card in self.slack.messages(self.dm):
            if card.buttons and str(job.number) in OPERATION.findall(
                " ".join([card.text, *card.code])
            ):
                label = "Allow once" if job.is_allowed else "Deny"
                self.slack.click(self.dm, card.id, self.person, label)
                self.clicked[job.number] = time.monotonic() + 3
