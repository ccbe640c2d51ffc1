"""Guardian's tables, with direct foreign keys: its generic grants would outlive their object."""

from django.db import models
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from agents.models.agents import Agent
from agents.models.hosts import Machine, Pool


class AgentUserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Agent, models.CASCADE)


class AgentGroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Agent, models.CASCADE)


class MachineUserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Machine, models.CASCADE)


class MachineGroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Machine, models.CASCADE)


class PoolUserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Pool, models.CASCADE)


class PoolGroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Pool, models.CASCADE)
