"""Writing LeRobot v3.0: a job makes pieces, which are then assembled. `dataset.write_dataset` is the way in."""
