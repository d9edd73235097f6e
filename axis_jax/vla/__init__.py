"""Vision-language-action models: π0.5, its loss, its sampler and its weights."""
