"""The picture of a plan's graph."""
