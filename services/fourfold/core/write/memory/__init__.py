"""What is kept of a user from one session to the next."""
