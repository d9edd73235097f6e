"""What every policy looks like from outside."""
