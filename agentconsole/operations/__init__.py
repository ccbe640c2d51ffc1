"""Keeping an installation for years: backups, its key, retention and the doctor."""
