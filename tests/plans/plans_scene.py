from plans import plans
from tests.plans.shop import SHOP, story


def fill(team, private, values):
    """The member's. The viewer sees `shop` and the editor edits it; `own` is private."""
    shared = {
        "see": {"people": [team.viewer.user.email]},
        "edit": {"people": [team.editor.user.email]},
    }
    plans.add(team.member, {"name": "shop"} | shared, plans.Texts(SHOP, None))
    files = SHOP | {"README.md": f"# A {private}\n", "stories/01/01-add.md": story(private)}
    plans.add(team.member, {"name": "own"}, plans.Texts(files, None))
    return {}
