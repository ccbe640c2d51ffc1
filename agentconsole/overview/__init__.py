"""What needs a person, what is running, what failed and what it all costs."""
