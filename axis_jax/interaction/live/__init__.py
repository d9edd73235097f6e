"""A person and a simulated robot in real time."""
