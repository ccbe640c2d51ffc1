"""Work that an agent suggests, and that starts only once one of its editors approves."""
