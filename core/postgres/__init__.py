"""Our backend for PostgreSQL. It behaves as SQLite does wherever the product could tell."""
