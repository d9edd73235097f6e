"""From a person's joints to a humanoid's angles."""
