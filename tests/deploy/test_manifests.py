"""The files in deploy/ name only commands, variables and addresses that the product has."""

import json
import re
import tomllib

import typer
import yaml

from agentconsole import cli
from agentconsole.monitoring import probes
from tests.deploy.installation import COMPOSE, DEPLOY

ROOT = DEPLOY.parent
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
MANIFESTS = [
    manifest
    for file in sorted((DEPLOY / "kubernetes").rglob("*.yaml"))
    for manifest in yaml.safe_load_all(file.read_text())
]
PODS = [m["spec"]["template"] for m in MANIFESTS if "template" in m.get("spec", {})]
CONTAINERS = {c["name"]: c for pod in PODS for c in pod["spec"]["containers"]}
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]


def parsed(words):
    name, *flags = words
    return typer.main.get_command(cli.app).commands[name].make_context(name, flags).params


def test_every_command_is_one_that_the_product_takes():
    for words in re.findall(r"^CMD (.*)", DOCKERFILE, re.M):
        parsed(json.loads(words))
    # Those of the Compose file are really run by test_installation.py.
    for name, service in {"server": "server-1", "worker": "worker", "daemon": "daemon"}.items():
        assert CONTAINERS[name]["args"] == COMPOSE[service]["command"]


def test_every_variable_is_one_that_the_product_reads():
    files = [*DEPLOY.rglob("*.yaml"), *DEPLOY.rglob("*example.env"), DEPLOY / "Dockerfile"]
    named = {n for file in files for n in re.findall(r"AGENTCONSOLE_\w+", file.read_text())}
    folders = ("agentconsole", "core", "daemon")
    source = "".join(file.read_text() for f in folders for file in (ROOT / f).rglob("*.py"))
    assert len(named) > 8
    assert [name for name in named if f'"{name}"' not in source] == []


def test_probes_ask_the_port_that_is_listened_on_and_only_readiness_needs_the_database():
    for name, option in (("server", "port"), ("worker", "probe_port")):
        container = CONTAINERS[name]
        [port] = container["ports"]
        assert parsed(container["args"])[option] == port["containerPort"]
        answers = {"startup": probes.live, "liveness": probes.live, "readiness": probes.ready}
        for kind, answer in answers.items():
            asked = container[f"{kind}Probe"]["httpGet"]
            assert (probes.PATHS[asked["path"]], asked["port"]) == (answer, port["name"])


def test_nothing_runs_as_root_and_daemons_get_none_of_the_consoles_secrets():
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.M) == ["10001:10001"] * 2
    assert {pod["spec"]["securityContext"]["runAsUser"] for pod in PODS} == {10001}
    assert CONTAINERS["daemon"]["envFrom"] == [{"configMapRef": {"name": "daemon"}}]
    for service in ("postgres", "redis", "worker"):
        assert not set(COMPOSE[service]["networks"]) & set(COMPOSE["daemon"]["networks"])
    trusted = COMPOSE["server-1"]["environment"]["AGENTCONSOLE_TRUSTED_PROXIES"]
    assert trusted == COMPOSE["proxy"]["networks"]["console"]["ipv4_address"]


def test_an_image_is_built_from_every_package_and_no_more():
    wheel = PACKAGES["targets"]["wheel"]
    allowed = set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert allowed >= {*wheel["packages"], *wheel["force-include"], "hatch_build.py"}
    assert all((ROOT / name).exists() for name in allowed)
    assert not allowed & {"deploy", ".git"}
