"""The parser: files as people save them, commands, target files, phases and settings."""

import json
import re
import subprocess
import sys

import pytest

from plans.engine.errors import NoSuchPlan, ParseError
from plans.engine.folder import load_folder, write_harness
from plans.engine.graph import graph_data
from plans.engine.parser import parse_plan
from plans.engine.settings import Defaults, Expectation, read_defaults, read_expectations
from plans.engine.targets import sizes_from
from tests.plans.trees import graph_of, story, task, tree

CLEAN = tree(
    {
        (1, 1): story(context="A café — its till.", criteria="- [ ] `make check` passes"),
        (1, 2): story(None),
        (2, 1): story("- None"),
        (2, 2): story("- S01\n- [Till](../01/01-step.md)", "Blocked by F01.S02."),
    },
    {(1, 1): task("- `src/café.py` — new\n- `b.py`"), (2, 2): task()},
    order="- Phase 1: F01\n- Phase 2: F02",
)
STORY = "stories/01/01-step.md"


def reading(files):
    graph = graph_of(files)
    plan = graph.plan
    return (
        graph_data(graph)["edges"],
        [(d.id, d.title.lower(), [c.text for c in d.commands]) for d in plan.documents()],
        [(phase.name, phase.features) for phase in plan.phases],
        plan.target_paths,
        graph.problems,
    )


def headings(change):
    return lambda text: re.sub(r"(?m)^(#+) (.*)", lambda m: change(m[1], m[2]), text)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "stars": lambda text: text.replace("\n- ", "\n* "),
    "pluses": lambda text: text.replace("\n- ", "\n  +\t"),
    "numbered": lambda text: text.replace("\n- ", "\n1) "),
    "ticked": lambda text: text.replace("[ ]", "[X]"),
    "hard spaces": lambda text: text.replace(" ", "\xa0"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "front matter": lambda text: f"---\nstatus: open\ndependencies: F09\n---\n{text}",
    "upper": headings(lambda marks, title: f"{marks} {title.upper()}"),
    "lower": headings(lambda marks, title: f"{marks}{title.lower()}"),
    "deeper": headings(lambda marks, title: f"#{marks} {title} #"),
    "flat": headings(lambda marks, title: f"# {title}"),
    "decorated": headings(lambda m, title: f"{m} {title}" if m == "#" else f"## 2. **{title}:**"),
    "bold": headings(lambda marks, title: f"# {title}" if marks == "#" else f"**{title}**"),
    "underlined": headings(lambda marks, title: f"{title}\n{'=====' if marks == '#' else '-----'}"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_plan_reads_the_same_however_it_was_saved(way):
    assert len(reading(CLEAN)[0]) == 4
    assert reading({path: SAVED[way](text) for path, text in CLEAN.items()}) == reading(CLEAN)


def test_numbers_need_no_leading_zero_and_sort_as_numbers():
    bare = {re.sub(r"\b0", "", p): re.sub(r"0(?=\d)", "", text) for p, text in CLEAN.items()}
    assert reading(bare) == reading(CLEAN)
    plan = parse_plan(bare | {"Stories/1/10-Late.MD": story(), "stories/1/_draft.md": ""})
    assert list(plan.stories)[:3] == ["F01.S01", "F01.S02", "F01.S10"]


def test_the_digest_follows_what_is_said_and_not_how_it_is_saved():
    digest = parse_plan(CLEAN).digest
    for way in ("crlf", "utf-16", "ticked"):
        assert parse_plan({p: SAVED[way](text) for p, text in CLEAN.items()}).digest == digest
    assert parse_plan(CLEAN | {STORY: story()}).digest != digest


def test_fenced_code_and_comments_are_not_structure():
    shown = "## Dependencies\n- F02.S02\nIt depends on F02.S01.\n## Acceptance Criteria\n- `make x`"
    context = f"````md\n```\n{shown}\n```\n````\n~~~\n{shown}\n~~~\n<!--\n{shown}\n-->\n`<!--`"
    graph = graph_of(CLEAN | {STORY: story(context=context)})
    assert graph.needs["F01.S01"] == {}
    assert graph.plan.stories["F01.S01"].commands == []


@pytest.mark.parametrize(
    ("path", "content", "line", "words"),
    [
        (STORY, "# A\n\n```sh\nls\n\n## Dependencies\n", 3, "never closed"),
        (STORY, "# A\n<!-- later\n", 2, "never closed"),
        (STORY, "# é\n\n".encode() + b"\xff", 3, "not text"),
        (STORY, b"# A\n\x00\x01", 2, "not text"),
        (STORY, "# A\n\n\n<<<<<<< HEAD\n", 4, "merge conflict"),
        (STORY, " \n", 1, "is empty"),
        (STORY, "Only words.", 1, "no heading"),
        pytest.param(STORY, "#" * 2_000_001, 1, "at most", id="large"),
        ("stories/1/1-twin.md", story(), 1, f"{STORY} has the same number"),
        ("stories/07/01-lost.md", story(), 1, "features/07-name.md"),
        ("tasks/01/09/01-lost.md", task(), 1, "stories/01/09-name.md"),
        ("stories/03-loose.md", story(), 1, "stories/FF/NN-name.md"),
    ],
)
def test_a_broken_plan_names_its_file_and_line(path, content, line, words):
    with pytest.raises(ParseError, match=words) as error:
        parse_plan(CLEAN | {path: content})
    assert str(error.value).startswith(f"{path}:{line}: ")
    assert error.value.exit_code == 4


def test_what_is_no_plan_is_told_from_a_plan_with_nothing_in_it(tmp_path):
    with pytest.raises(NoSuchPlan):
        parse_plan({"README.md": "# A project"})
    with pytest.raises(NoSuchPlan):
        load_folder(tmp_path / "nowhere")
    with pytest.raises(ParseError, match=r"README\.md:2: The plan has no stories"):
        parse_plan({"README.md": "# A plan\n## Features"})


def test_a_link_to_a_missing_file_and_an_empty_feature_are_warned_of():
    listing = "# Later\n## Stories\n| 01 | [Gone](../stories/03/01-gone.md) |"
    problems = parse_plan(CLEAN | {"features/03-later.md": listing}).problems
    assert [str(problem) for problem in problems] == [
        "features/03-later.md:1: F03 has no stories, so no group will build it.",
        "features/03-later.md:3: This links to ../stories/03/01-gone.md, but the plan has no F03.S01.",  # noqa: E501
    ]


def test_a_file_with_no_number_is_warned_of():
    [(where, message)] = parse_plan(CLEAN | {"stories/01/login.md": story()}).problems
    assert (where.file, message[:16]) == ("stories/01/login.md", "This is not read")


def the_task(**parts):
    return parse_plan(tree({(1, 1): story()}, {(1, 1): task(**parts)})).tasks[0]


@pytest.mark.parametrize(
    ("written", "commands"),
    [
        ("- [ ] `pytest tests/a.py` passes and `Order` is saved", ["pytest tests/a.py"]),
        ("- [ ] `cat a.json | jq .` exits 0.", ["cat a.json | jq ."]),
        ("- [ ] `make`\n- [ ] `false`\n- Run `tally`", ["make", "false", "tally"]),
        ("- `CI=1 npm test`, then `go test ./...`", ["CI=1 npm test", "go test ./..."]),
        (
            "- `./check.sh`\n- `/opt/bin/python3.11 a.py`",
            ["./check.sh", "/opt/bin/python3.11 a.py"],
        ),
        ("- `tally --by month` prints `make it`", ["tally --by month"]),
        ("- `$ Odd thing`", ["Odd thing"]),
        ("- [ ] Then\n  `test -f\n  a` holds", ["test -f a"]),
        ("- ``test `cat a` = 1``", ["test `cat a` = 1"]),
        ("| Check | How |\n|---|---|\n| Rows | `ls \\| wc -l` |", ["ls | wc -l"]),
        ("- `pytest -x` fails before the change and passes after", ["pytest -x"]),
        ("- [ ] Run:\n  ```sh\n  cd a\n  make\n  ```", ["set -e\ncd a\nmake"]),
        ("```console\n$ make test\nok\n```\n```json\n{}\n```", ["make test"]),
        ("- `src/a.py` has `parse()`, `MAX` and `--force`; `test_login` passes", []),
        ("- `GET /health` gives `200 OK`; `import a` succeeds; `git` is needed", []),
        ("- `false` is stored, and `scripts/a.sh` exists", []),
        ("- `curl <url>` works\n- The README mentions `make test`\n- Never run `git push`", []),
        ("- `make check` fails when a file is missing", []),
    ],
)
def test_commands_are_told_from_names_and_paths(written, commands):
    assert [command.text for command in the_task(verification=written).commands] == commands


def test_a_check_keeps_its_line_and_what_was_not_taken_as_a_command():
    [check] = the_task(verification="- [x] `make a` writes `out.txt`").checks
    assert (check.ticked, check.not_commands) == (True, ("out.txt",))
    assert str(check.commands[0].where) == "tasks/01/01/01-work.md:9"


@pytest.mark.parametrize(
    ("written", "passes"),
    [
        ("`exit 3` exits with code 3", True),
        ("`exit 0` exits 3", False),
        ("`test -f nothing` fails", True),
        ("`./nothing --flag` exits non-zero", False),
        ("`grep word /dev/null` finds nothing", True),
        ("`echo word` prints nothing", False),
    ],
)
def test_a_command_exits_0_when_its_sentence_is_true(written, passes, tmp_path):
    [command] = the_task(verification=f"- [ ] {written}").commands
    ran = subprocess.run(["sh", "-c", command.text], cwd=tmp_path, capture_output=True)
    assert (ran.returncode == 0) is passes


@pytest.mark.parametrize(
    ("written", "paths"),
    [
        ("- `a/b.py` — like `a/c.py`", ["a/b.py"]),
        ("- ./a/b.py (new)\n- Makefile: a rule\n- a\\c.py", ["a/b.py", "Makefile", "a/c.py"]),
        ("- `a.py`, `b.py:10-20`\n- **New:** `my notes.md`", ["a.py", "b.py", "my notes.md"]),
        ("- [a.py](../../../a.py)\n- `src/**/*.ts`\n- **b.py**", ["a.py", "src/**/*.ts", "b.py"]),
        ("| File | Why |\n|---|---|\n| `app/[id].tsx` | see `b.py` |", ["app/[id].tsx"]),
        ("```\na.py\nb.py\n```", ["a.py", "b.py"]),
        ("- `.gitignore`\n- `configure`\n- `文档.md`", [".gitignore", "configure", "文档.md"]),
        ("- None\n- N/A", []),
    ],
)
def test_target_files(written, paths):
    assert [target.path for target in the_task(targets=written).targets] == paths


@pytest.mark.parametrize(
    "order",
    [
        "### Phase 1: Base\n- F02\n- F01 (after F02)\n### Phase 2\n- Feature 3, after phase 1",
        "1. **Phase 1** — Part 2 and Part 1\n2. **Phase 2** — [Rest](features/03-part-3.md)",
        "Phase 1: F2, F1. Phase 2: F3-F4.",
        "| Phase | Features |\n|---|---|\n| 1 | F02, F01 |\n| 2 | F03 |",
        "1. F02 (phase 1)\n2. F01\n3. F03 (phase 2)",
    ],
)
def test_phases(order):
    plan = parse_plan(tree({(n, 1): story() for n in (1, 2, 3, 4)}, order=order))
    assert [phase[:2] for phase in plan.phases] == [
        ("Phase 1", ("F02", "F01")),
        ("Phase 2", ("F03", "F04")),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "- tests\n- Audit log\n",
        "# Ours\nversion: 1\nExpectations:\n\t- tests  # all\n\t- 'Audit log'\n",
        "expectations: [tests, Audit log]",
        "expectations: tests, Audit log",
        "tests\nAudit log\n",
        "* tests\n* Audit log\n",
        "expectations:\n- name: tests\n  description: Some\n- id: Audit log\n",
        "tests: true\nAudit log: Each change is recorded\nschema: false\n",
        "- tests: Some\n- Audit log:\n",
    ],
)
def test_expectations_in_their_natural_spellings(text):
    files = {".agentteams/expectations.yaml": text.replace("\n", "\r\n").encode("utf-16")}
    assert read_expectations(files) == [Expectation("tests"), Expectation("Audit log")]


def test_broken_settings_name_their_line():
    with pytest.raises(ParseError, match=r"expectations\.yaml:2: This is not YAML"):
        read_expectations({".agentteams/expectations.yaml": "- a\n- [b\n"})
    with pytest.raises(ParseError, match=r"a\.yaml:2: The hitl cannot be 'never'"):
        read_defaults({".agents/skills/agentteams-config/a.yaml": "model: x\nhitl: never"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.json", json.dumps({"budgetProfile": "aggressive", "hitlMode": "phase-only"})),
        ("defaults.yaml", "# budget: comfortable\nbudget: Aggressive\nhitl_mode: phase_only # ok"),
        ("config.toml", '[defaults]\nbudget = "aggressive"\nhitl = "phase-only"'),
        (
            "SKILL.md",
            "- **Budget profile:** `aggressive`\n| HITL | phase-only |\nTesting: we like it",
        ),
    ],
)
def test_a_projects_defaults(name, text):
    files = {f".agents/skills/agentteams-config/{name}": text}
    assert read_defaults(files) == Defaults("aggressive", "phase-only", "tests+gate")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_a_folder_measures_targets_from_its_repository_and_not_beyond(tmp_path):
    repository, plan = tmp_path / "shop", tmp_path / "shop/docs/plan"
    write(plan, CLEAN | {"notes.md": "", ".agentteams/expectations.yaml": "- own"})
    write(repository, {".git": "", "src/a.py": "12345", "src/b/c.py": "12"})
    write(repository, {".agentteams/expectations.yaml": "- shared"})
    write(repository, {".agents/skills/agentteams-config/SKILL.md": "hitl: soft"})
    write(tmp_path, {"outside.py": "# Outside"})
    (repository / "src/link.py").symlink_to(tmp_path / "outside.py")
    folder = load_folder(plan)
    assert reading(folder.files) == reading(CLEAN)
    assert read_expectations(folder.files) == [Expectation("own")]
    assert read_defaults(folder.files).hitl == "soft"
    for size_of in (folder.size_of, sizes_from({"src/a.py": 5, "src/b/c.py": 2})):
        assert [size_of(path) for path in ("src/a.py", "src/**/*.py")] == [5, 7]
        for path in ("src/link.py", "../outside.py", f"{tmp_path}/outside.py", "src", "x" * 300):
            assert size_of(path) is None
    (plan / "stories/01/03-link.md").symlink_to(tmp_path / "outside.py")
    with pytest.raises(ParseError, match=r"03-link\.md:1: This links out"):
        load_folder(plan)


def test_without_a_repository_targets_are_beside_the_plan_or_in_the_working_directory(
    tmp_path, monkeypatch
):
    write(tmp_path / "plan", CLEAN | {"a.py": "1"})
    write(tmp_path, {"b.py": "12"})
    monkeypatch.chdir(tmp_path)
    folder = load_folder("plan")
    assert (folder.size_of("a.py"), folder.size_of("b.py")) == (1, 2)


def test_nothing_is_written_through_a_link_out_of_the_plan(tmp_path):
    write(tmp_path / "plan", CLEAN)
    (tmp_path / "plan/.ai-harness").symlink_to(tmp_path)
    with pytest.raises(Exception, match="leads out of the plan's folder"):
        write_harness(tmp_path / "plan", {"state.json": "{}"})
    assert not (tmp_path / "state.json").exists()


def test_the_engine_imports_nothing_heavy():
    script = "import sys, plans.engine.bundle, plans.engine.slicer, plans.engine.state;"
    script += "sys.exit(bool({'django', 'yaml', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
