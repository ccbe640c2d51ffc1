"""Which servers and workers are running, and what each of them holds."""
