"""Whole jobs that join data, models and the training loop."""
