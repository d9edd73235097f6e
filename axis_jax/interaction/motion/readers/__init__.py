"""One file for each capture format. `detect.read_recordings` chooses among them."""
