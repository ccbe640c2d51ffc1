"""What an agent looks after unasked, able only to read and to propose."""
