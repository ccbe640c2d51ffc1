from django.urls import path

from agents import agent_views, host_views, machine_views, pool_views, repository_views

MACHINE, POOL = {"kind": "machine"}, {"kind": "pool"}

urlpatterns = [
    path("new-agent", agent_views.create, name="new-agent"),
    path("runtime-fields", agent_views.runtime_fields, name="runtime-fields"),
    path("agents/<name>/settings", agent_views.edit, name="agent-settings"),
    path("agents/<name>/secrets", agent_views.secrets, name="agent-secrets"),
    path("agents/<name>/pause", agent_views.pause, name="agent-pause"),
    path("agents/<name>/remove", agent_views.remove, name="agent-remove"),
    path("machines", machine_views.machine_list, name="machines"),
    path("new-machine", machine_views.create, name="new-machine"),
    path("machines/<name>", machine_views.overview, name="machine"),
    path("machines/<name>/settings", machine_views.edit, name="machine-settings"),
    path("machines/<name>/secrets", machine_views.secrets, name="machine-secrets"),
    path("machines/<name>/access", machine_views.access, name="machine-access"),
    path("machines/<name>/evict", host_views.evict, MACHINE, name="machine-evict"),
    path("machines/<name>/hand-over", host_views.hand_over, MACHINE, name="machine-hand-over"),
    path("machines/<name>/token", machine_views.replace_token, name="machine-token"),
    path("machines/<name>/probe", machine_views.probe, name="machine-probe"),
    path("machines/<name>/install", machine_views.install, name="machine-install"),
    path("machines/<name>/remove", machine_views.remove, name="machine-remove"),
    path("machines/<name>/drain", machine_views.drain, name="machine-drain"),
    path("machines/<name>/resume", machine_views.resume, name="machine-resume"),
    path("machines/<name>/give-up", machine_views.give_up, name="machine-give-up"),
    path("pools", pool_views.pool_list, name="pools"),
    path("new-pool", pool_views.create, name="new-pool"),
    path("pools/<name>/settings", pool_views.edit, name="pool-settings"),
    path("pools/<name>/access", pool_views.access, name="pool-access"),
    path("pools/<name>/evict", host_views.evict, POOL, name="pool-evict"),
    path("pools/<name>/hand-over", host_views.hand_over, POOL, name="pool-hand-over"),
    path("pools/<name>/tokens", pool_views.tokens, name="pool-tokens"),
    path("pools/<name>/revoke", pool_views.revoke, name="pool-revoke"),
    path("pools/<name>/take-out", pool_views.take_out, name="pool-take-out"),
    path("pools/<name>/remove", pool_views.remove, name="pool-remove"),
    path("repositories", repository_views.repository_list, name="repositories"),
    path("new-repository", repository_views.create, name="new-repository"),
    path("repositories/<name>", repository_views.edit, name="repository"),
    path("repositories/<name>/test", repository_views.check, name="repository-test"),
    path("repositories/<name>/remove", repository_views.remove, name="repository-remove"),
]
