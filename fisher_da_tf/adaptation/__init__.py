"""What gives the target its soft labels."""
