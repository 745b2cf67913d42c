"""Accepting, carrying out and reading runs, whichever protocol asked."""
