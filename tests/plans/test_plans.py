from tests.plans.shop import SHOP


def test_put(team):
    api = team.api(team.member)
    out = api.ok("PUT", "plans/shop", {"files": SHOP, "sizes": {"src/cart.py": 9000}})
    assert out["stories"] == 3 and out["has_sizes"]
    out = api.ok(
        "PUT", "plans/shop", {"files": SHOP | {"stories/01/x.md": "", "features/01-cart.md": ""}}
    )
    assert out["state"] == "broken"
    api.ok("DELETE", "plans/shop")
