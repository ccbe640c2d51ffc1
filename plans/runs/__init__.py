"""A plan's groups, executed by an agent on a machine."""
