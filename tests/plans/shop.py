"""Small plans for the console's tests."""


def story(title, *needs, context=""):
    bullets = "".join(f"- {need}\n" for need in needs or ["None"])
    return (
        f"# {title}\n\n## Context\n{context or title}.\n\n"
        f"## Acceptance Criteria\n- [ ] It works\n\n## Dependencies\n{bullets}"
    )


def feature(title):
    return f"# {title}\n\n## Goal\n{title}.\n\n## Acceptance Criteria\n- [ ] `test -d .` passes\n"


def task(target):
    return f"# Edit\n\n## Target Files\n- `{target}`\n\n## Verification\n- [ ] `test -f {target}`\n"


SHOP = {
    "README.md": "# Shop\n\n## Goal\nSell things.\n",
    "features/01-cart.md": feature("Cart"),
    "features/02-pay.md": feature("Payment"),
    "stories/01/01-add.md": story("Add to the cart"),
    "stories/01/02-remove.md": story("Remove from the cart", "S01"),
    "stories/02/01-card.md": story("Pay by card", "F01"),
    "tasks/01/01/01-edit.md": task("src/cart.py"),
    "tasks/02/01/01-edit.md": task("src/pay.py"),
}


def large(features, stories):
    """Each feature is a chain, and waits for the one whose number is half of its own."""
    files = {"README.md": SHOP["README.md"]}
    for f in range(1, features + 1):
        files[f"features/{f:02}-part.md"] = feature(f"Part {f}")
        for s in range(1, stories + 1):
            needs = [f"S{s - 1:02}"] if s > 1 else [f"F{f // 2:02}"] if f > 1 else []
            files[f"stories/{f:02}/{s:02}-step.md"] = story(f"Step {s} of part {f}", *needs)
    return files
