"""Who looks, and for what. Both the filling and the measuring need these."""

ADMIN, NEWCOMER = "lead@example.com", "newcomer@example.com"
COMMON = "deploy"  # In every session's answer, and in a quarter of the requests.
TECHNICAL = "stdout"  # In every session's tool call, and in no thread.
RARE = "zeppelin"  # In twenty sessions, whatever the size.
ABSENT = "xylophone"
