"""The seeded fault run. docs/proof.md says what it does, and `python -m` runs it."""
