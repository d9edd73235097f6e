"""A person's joints from a LiDAR scan, learnt from simulated scans."""
