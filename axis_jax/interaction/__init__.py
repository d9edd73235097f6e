"""SymbioSim: a humanoid that answers a person's motion."""
