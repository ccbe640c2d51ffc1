"""Common requests as buttons and small forms."""
