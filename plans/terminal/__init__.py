"""`agentconsole plan`."""
