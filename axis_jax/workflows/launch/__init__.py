"""`axis launch`: one command as several processes, here or on a cluster. Nothing here imports JAX."""
