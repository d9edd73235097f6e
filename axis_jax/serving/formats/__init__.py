"""One writer per export format. Each takes float32 weights, and can load what it wrote."""
