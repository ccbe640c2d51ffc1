"""Upgrades of machines' daemons, from a package that the server makes of its own."""
