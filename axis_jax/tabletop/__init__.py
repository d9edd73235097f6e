"""AXIS: tabletop tasks for the FR3, their generator, their experts and their data engine."""
