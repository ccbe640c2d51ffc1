"""What follows a result that has passed: a second opinion, a person, the way on."""
