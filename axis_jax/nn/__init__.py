"""Layers and pretrained parts that belong to no one room."""
