"""SymbioSim's metrics, and the protocols that apply them."""
