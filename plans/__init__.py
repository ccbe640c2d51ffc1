"""Trees of Markdown, taken to shipped work group by group."""
