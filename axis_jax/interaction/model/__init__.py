"""The interactive model: its data, networks, losses and streaming."""
