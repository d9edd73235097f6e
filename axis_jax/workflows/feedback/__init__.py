"""Recorded interactions, their ratings, and the models that learn from them."""
