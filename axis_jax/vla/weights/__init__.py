"""The layouts that π0.5 weights are stored in, and conversion between them and ours."""
