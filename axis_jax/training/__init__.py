"""The one training loop, with its sharding, optimiser, checkpoints and logs."""
