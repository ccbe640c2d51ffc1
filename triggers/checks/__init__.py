"""What a result must pass, and the agent's way to hand one in."""
