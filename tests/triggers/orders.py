"""A check on a list of orders, and the means to bring a result to each stage."""

from django.core.files.uploadedfile import SimpleUploadedFile

from sessions import files
from triggers.checks import checks, demands
from triggers.checks.models import Result

ROW = {
    "sku": {"type": "string", "title": "SKU"},
    "price": {"type": "number", "minimum": 0},
    "unit": {"enum": ["kg", "piece"]},
    "remark": {"type": ["string", "null"]},
}
SCHEMA = {
    "type": "object",
    "required": ["customer", "rows"],
    "properties": {
        "customer": {"type": "string"},
        "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
    },
    "$defs": {"row": {"type": "object", "required": ["sku", "price"], "properties": ROW}},
}


def order(*prices, customer="Acme"):
    rows = [{"sku": f"A-{n}", "price": price, "unit": "kg"} for n, price in enumerate(prices, 1)]
    return {"customer": customer, "rows": rows}


class Orders:
    def __init__(self, team, name="orders", **settings):
        self.team, self.api = team, team.api(team.member)
        values = {"name": name, "agent": team.agent.name, "schema": SCHEMA}
        self.check = checks.create(team.editor, values | settings)

    def ask(self, text="Convert this", place=None):
        member, upload = self.team.member, SimpleUploadedFile("orders.csv", b"sku;price\nA-1;10")
        ids = [file.pk for file in files.upload(member, [upload])]
        wanted = demands.Demand(self.check)
        return demands.start_session(member, self.team.agent, text, wanted, ids, place=place)

    def hand_in(self, result, value, **more):
        self.team.gateway(result.session).ok("submit", result=value, **more)
        self.team.answer(result.session)
        return Result.objects.get(pk=result.pk)

    def passed(self, value=None, **more):
        return self.hand_in(self.ask(), value or order(10), **more)

    def get(self, result):
        return self.api.ok("GET", f"results/{result.pk}")

    def decide(self, result, decision, member=None, **more):
        api = self.team.api(member) if member else self.api
        return api("POST", f"results/{result.pk}/decision", {"decision": decision} | more)


def add_colleague(team, name, **values):
    agent = team.add_agent(name, **values)
    team.grant(team.agent, callees={"any": True})
    team.grant(agent, callers={"agents": [team.agent.name]})
    return agent
