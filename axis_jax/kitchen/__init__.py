"""M-EMBER: a two-armed robot that learns five skills from pixels, and plans with them to clean a kitchen."""
