"""Removing transcripts, files and screenshots that are older than an organisation keeps them."""
