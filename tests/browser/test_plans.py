import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.actions import press
from tests.plans import tally
from tests.plans.runs import Feature, Followed, Host
from tests.plans.shop import SHOP


@pytest.fixture
def python(shared_server):
    """The example's commands need it."""
    link = shared_server.folder / "bin/python3"
    link.symlink_to(Path(sys.executable).resolve())
    yield
    link.unlink()


def tab(page, name):
    page.locator(".tabs").get_by_role("link", name=name).click()
    expect(page.locator(".tabs [aria-current]")).to_contain_text(name)


def scripted_example(folder, signal):
    """Each feature's notes tell the fake agent to write its files, the first only on a signal."""
    tally.repository(folder)
    for notes in sorted(folder.glob("plan/features/*.md")):
        feature = f"F{notes.name[:2]}"
        tally.implement(folder / "work" / feature, feature)
        steps = ["!say Begun.", f"!wait {signal}", "!demo"] + [
            f"!sh cat {file.relative_to(folder)} > tally/{file.name}"
            for file in folder.glob(f"work/{feature}/tally/*.py")
        ]
        notes.write_text("\n\n".join([notes.read_text(), *steps, ""]))
    tally.commit(folder)
    return folder


def test_the_example_goes_from_its_repository_to_a_finished_run(
    visit, owner_api, python, tmp_path, unique
):
    project = scripted_example(tmp_path / "tally", signal := tmp_path / "go")
    agent = owner_api.agent(repository=str(project))
    page = visit("new-plan")
    page.get_by_label("Name", exact=True).fill(unique)
    page.get_by_label("Repository", exact=True).fill(str(project))
    press(page, "Add plan")
    expect(page.locator(".graph .box")).to_have_count(8)
    page.get_by_role("link", name=re.compile("^F01.S02 .* P0.* On the critical path")).press(
        "Enter"
    )
    page.locator("#drawer dd .where").click()
    expect(page.locator("#drawer [aria-current]")).to_contain_text(re.compile("S0?1|01-amounts"))
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Run", exact=True).click()
    page.get_by_label("Testing").select_option("implement-only")
    expect(page.locator("#outlook")).to_contain_text("No command is run")
    page.get_by_label("Testing").select_option("tests+gate")
    expect(page.locator("#outlook")).to_contain_text("python3 -m unittest tests.test_money")
    page.get_by_label("Agent", exact=True).select_option(agent)
    page.get_by_label("Pause mode").select_option("phase-only")
    press(page, "Start run")
    press(page, "Approve the commands")
    expect(page.locator("#transcript .prose", has_text=re.compile(r"^Begun\."))).to_be_visible()
    press(page, "Stop")
    expect(page.locator("#way-on")).to_contain_text("Stopped by")
    expect(page.locator("#run-details .copy")).to_contain_text(f"run plan --agent {agent}")
    press(page, "Delete run")
    page.locator("#confirm-yes").click()

    signal.touch()
    page.get_by_role("link", name="Start the first run").click()
    page.get_by_label("Agent", exact=True).select_option(agent)
    page.get_by_label("Pause mode").select_option("phase-only")
    press(page, "Start run")
    for last in (1, 3):
        expect(page.locator("#run-sheet .approval")).to_contain_text(f"GROUP {last} COMPLETE")
        expect(page.locator("#run-sheet .plan-figures")).to_contain_text("Passed")
        page.locator("#run-sheet").get_by_role("button", name="Go on").click()
    expect(page.locator("#run-sheet")).to_contain_text("Finished.")
    page.locator("#run-bar .crumb").click()
    expect(page.locator(".graph .box.good")).to_have_count(8)
    tab(page, "Groups")
    expect(page.locator(".slices .step-done")).to_have_count(4)
    expect(page.locator(".slices .tokens", has_text="Actual")).to_have_count(4)


def test_a_failed_gate_shows_its_output_and_is_tried_again(visit, owner_api, tmp_path):
    mended = tmp_path / "mended"
    feature = Feature(
        "!sh echo one > a.txt", gate=f"test -f {mended} || ! echo not yet | tr a-z A-Z"
    )
    run = Followed(owner_api, Host(tmp_path), feature, max_tries=1)
    page = visit(run.route)
    expect(page.locator("#way-on")).to_contain_text("The gate failed")
    expect(page.locator(".plan-checks details[open]")).to_contain_text("NOT YET")
    mended.touch()
    press(page, "Try again")
    expect(page.locator("#run-sheet")).to_contain_text("Finished.")


def test_a_folder_is_uploaded_broken_and_then_mended(visit, owner_api, tmp_path, unique):
    def upload(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        page.get_by_label("Folder to upload").set_input_files(tmp_path)
        expect(page.locator("[name=files]")).to_have_value(re.compile(tmp_path.name))

    page = visit("new-plan?kind=upload")
    page.get_by_label("Name", exact=True).fill(unique)
    plan = {f"docs/plan/{name}": text for name, text in SHOP.items()}
    upload(plan | {"docs/plan/stories/01/01-add.md": "", "src/cart.py": "x" * 4000})
    press(page, "Add plan")
    expect(page.locator("#plan-sheet .where")).to_have_text("stories/01/01-add.md:1")

    page.get_by_role("link", name="Upload").click()
    upload(plan)
    press(page, "Save")
    expect(page.locator(".graph")).to_be_visible()
    page = visit(f"plans/{unique}?view=features")
    page.get_by_role("link", name="F02 Payment").click()
    expect(page.locator(".graph .box")).to_have_text([re.compile("Cart"), re.compile("by card")])
    page.go_back()
    expect(page.locator(".graph .box")).to_have_text([re.compile("Cart"), re.compile("Payment")])
    page.get_by_label("Filter").press_sequentially("remove")
    expect(page.locator(".grid tbody tr")).to_have_text([re.compile("F01.S02")])
    assert owner_api.get(f"plans/{unique}/files")["sizes"] == {"src/cart.py": 4000}
