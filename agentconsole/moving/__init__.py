"""`agentconsole move-to-postgres`."""
