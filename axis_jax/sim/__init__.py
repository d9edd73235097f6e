"""Simulation: physics, rendering, robots, inverse kinematics, randomisation and the goal language."""
