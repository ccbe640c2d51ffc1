"""A plan's files on their way from its repository."""

import re

# In the archive: JSON that gives the size of each of the repository's files, by its path.
SIZES = "sizes"
SETTINGS = (".agentteams", ".agents/skills/agentteams-config")
# Anything else beside a plan, such as a picture, stays where it is.
TEXT = re.compile(r"\.(md|markdown|ya?ml|json|toml)$", re.IGNORECASE)
