"""An organisation's configuration as YAML, and the history of each agent's."""
