"""The example project in a repository of its own, and the work that its plan asks for."""

import os
import shutil
import subprocess
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "tally"
WORK = Path(__file__).with_name("tally_work")  # A folder of finished files for each feature.


def git(folder, *arguments):
    person = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *person, *arguments]
    return subprocess.check_output(command, cwd=folder, env=env, text=True).strip()


def commit(folder, message="Work"):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message)


def repository(folder):
    """Its plan is in `plan/`."""
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns(".ai-harness", "__pycache__"))
    git(folder, "init", "-qb", "main")
    commit(folder, "Start")
    return folder


def implement(folder, *features):
    for feature in features:
        shutil.copytree(WORK / feature, folder, dirs_exist_ok=True, copy_function=shutil.copy)
