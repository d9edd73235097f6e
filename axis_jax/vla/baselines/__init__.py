"""The visuomotor baselines: ACT (arXiv 2304.13705) and Diffusion Policy (arXiv 2303.04137)."""
