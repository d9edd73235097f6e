"""The symbolic layer: what each skill does, and the order of skills that reaches a BDDL goal. Needs no JAX."""
