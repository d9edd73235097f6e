"""Human motion: one skeleton, readers of capture formats, and datasets of interactions."""
