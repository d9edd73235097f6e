"""Learning a skill from pixels: its VAE, success detector and Q-function, and the ways to choose actions with them."""
