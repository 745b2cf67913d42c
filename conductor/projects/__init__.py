"""An attached project: how it is set up, and what a model is first shown of it."""
