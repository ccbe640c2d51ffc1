import json
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from daemon import wire
from daemon.environment import inherit
from daemon.gateway import CALL_SECONDS, Gateway
from daemon.runtimes.base import (
    AGENTS_SKILLS,
    Runtime,
    Setup,
    owner_folder,
    parse_toml,
    pick,
    read_text,
    table,
)

AUTH = ".codex/auth.json"
GATEWAY_START_SECONDS = 30
# What it takes to reach the owner's model, and the owner's choices about being reported on.
MODEL_SETTINGS = (
    *("model", "model_provider", "model_providers", "model_reasoning_effort", "model_verbosity"),
    *("model_context_window", "model_catalog_json", "service_tier", "openai_base_url"),
    *("chatgpt_base_url", "forced_login_method", "forced_chatgpt_workspace_id"),
    *("web_search", "analytics", "feedback"),
)


def _folder() -> Path:
    return owner_folder("CODEX_HOME", ".codex")


def _config() -> dict[str, Any]:
    config = parse_toml(read_text(_folder() / "config.toml"))
    profile = table(config.pop("profiles", None)).get(str(config.pop("profile", "")))
    return config | table(profile)


def _provider() -> dict[str, Any]:
    config = _config()
    return table(table(config.get("model_providers")).get(str(config.get("model_provider"))))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _gateway_settings(gateway: Gateway) -> dict[str, Any]:
    """What ACP's description of a server has no place for."""
    return {
        "url": gateway.url,
        "http_headers": gateway.headers,  # Or it would look for a way to sign in.
        "default_tools_approval_mode": "approve",
        "startup_timeout_sec": GATEWAY_START_SECONDS,
        "tool_timeout_sec": CALL_SECONDS,
        "supports_parallel_tool_calls": True,
    }


class Codex(Runtime):
    package = "@agentclientprotocol/codex-acp@2.13.0"
    key_variables = ("CODEX_API_KEY", "OPENAI_API_KEY")
    inherits = ("OPENAI_*", "CODEX_PATH", "CODEX_CA_CERTIFICATE")
    instruction_files = ("AGENTS.override.md", "AGENTS.md")
    skill_folders = (AGENTS_SKILLS,)
    login_arguments = ("login",)
    errors_as_text = True

    def owner_logins(self) -> dict[str, Path]:
        return super().owner_logins() | {AUTH: _folder() / "auth.json"}

    def inherited(self) -> dict[str, str]:
        provider = _provider()
        named = [provider.get("env_key", ""), *table(provider.get("env_http_headers")).values()]
        return super().inherited() | inherit(*map(str, named))

    def has_provider(self) -> bool:
        return bool(_provider()) and not _provider().get("requires_openai_auth")

    def configure(self, setup: Setup) -> None:
        owners = _config()
        config = owners if setup.trusted else pick(owners, *MODEL_SETTINGS)
        features = table(owners.get("features"))
        if not setup.trusted:
            features = {name: False for name, on in features.items() if on is False}
            features["hooks"] = False
            if setup.skills:
                # A skill can name MCP servers for it to add.
                features["skill_mcp_dependency_install"] = False
        config["features"] = features | {"memories": False}
        config["check_for_update_on_startup"] = False
        config["cli_auth_credentials_store"] = "file"
        setup.named.append(str(config.get("model_catalog_json", "")))
        variables = setup.env | setup.secrets
        if base_url := variables.get("OPENAI_BASE_URL"):
            config["openai_base_url"] = base_url
        trust = "trusted" if setup.trusted else "untrusted"
        config["projects"] = {str(setup.worktree): {"trust_level": trust}}
        if not setup.trusted:
            # The adapter marks its working directory as trusted, under the name that it was
            # given. Codex looks up the real path first, and so finds the entry above.
            alias = setup.worktree.with_name(f"untrusted-{setup.worktree.name}")
            if not alias.is_symlink():
                alias.symlink_to(setup.worktree.name)
            setup.session["cwd"] = str(alias)
            setup.links.append(alias)
        if setup.gateway:
            ours = {wire.GATEWAY_NAME: _gateway_settings(setup.gateway)}
            config["mcp_servers"] = table(config.get("mcp_servers")) | ours
            # Otherwise the first turn may start before the tools are known.
            config["mcp_optional_startup_grace_ms"] = GATEWAY_START_SECONDS * 1000
            # The adapter then merges the session's server into that entry, rather than drop it.
            setup.env["DISABLE_MCP_CONFIG_FILTERING"] = "true"
        setup.files[".codex/config.toml"] = "".join(
            f"{_toml(key)} = {_toml(value)}\n" for key, value in config.items()
        )
        setup.files[".codex/rules"] = setup.files[".codex/hooks.json"] = None
        if setup.trusted:
            for path in [*_folder().glob("rules/*.rules"), _folder() / "hooks.json"]:
                setup.files[f".codex/{path.relative_to(_folder())}"] = read_text(path)
        if not (setup.logins and self.is_signed_in()):
            # Codex reads no key from its environment.
            key = next(filter(None, map(variables.get, self.key_variables)), None)
            setup.files[AUTH] = key and json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": key})
        setup.env |= {"NO_BROWSER": "1", "INITIAL_AGENT_MODE": self.asking_mode}

    def true_arguments(self, reported: Any) -> Any:
        """Codex quotes a script for `bash -lc`, and its adapter undoes only one pair of quotes.

        A script with ' and one of $`!^ takes several pairs, so it never arrives bare: a command
        that has both is still quoted, and no rule would match it.
        """
        command = table(reported).get("command")
        if isinstance(command, str) and "'" in command and set(command) & set("$`!^"):
            with suppress(ValueError):
                [script] = shlex.split(command)
                return reported | {"command": script}
        return reported

    def harness(self) -> list[str]:
        return [*self.command, "cli"]

    def resume_arguments(self, session_id: str, trusted: bool) -> list[str]:
        return ["resume", session_id]
