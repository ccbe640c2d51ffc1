from tests.triggers.quick import CUSTOMER, add_action
from triggers.actions.models import Action


def fill(team, private, values):
    add_action(team)
    add_action(team, name="hidden", agent="hidden")
    form = add_action(team, name="form")
    Action.objects.filter(pk=form.pk).update(fields=[CUSTOMER, {"name": "memo", "kind": "audio"}])
    return {}
