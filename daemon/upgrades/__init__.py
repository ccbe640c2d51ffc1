"""Replacing the running daemon by one that the server hands out; docs/upgrades.md has the steps."""
