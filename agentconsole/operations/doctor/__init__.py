"""`agentconsole doctor`. It changes nothing, and no check needs another to have passed."""
