"""A conductor.toml that was merely found may be a stranger's, so it gets little say until the user trusts it."""
