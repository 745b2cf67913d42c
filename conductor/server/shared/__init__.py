"""A service of several processes, which share PostgreSQL."""
