from contextlib import ExitStack
from pathlib import Path

import pytest

from agentconsole import server
from agentconsole.data import StartError


def test_servers_share_a_folder_only_with_postgresql_and_redis(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres:///agents")
    monkeypatch.setenv("REDIS_URL", "redis://localhost")
    with ExitStack() as first, ExitStack() as second:
        names = [Path(server.own_lock(held, tmp_path).name).name for held in (first, second)]
        assert names == ["server.lock", "server-2.lock"]
        second.close()
        assert Path(server.own_lock(second, tmp_path).name).name == "server-2.lock"
        monkeypatch.delenv("REDIS_URL")
        with pytest.raises(StartError, match=r"already running .* REDIS_URL"):
            server.own_lock(second, tmp_path)
