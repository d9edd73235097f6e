"""Datasets of episodes, their statistics, and the loader."""
