from django.apps import AppConfig
from django.db.models.signals import pre_delete


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        from agents import placement, pools

        pre_delete.connect(placement.disconnect_machines_of, "orgs.Member")
        pre_delete.connect(pools.inherit_from, "orgs.Member")
