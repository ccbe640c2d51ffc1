"""The standing jobs that “New agent” offers."""
