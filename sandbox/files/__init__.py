"""A run's files on the host: snapshots, their contents, and the ways in from the user's disk and back out."""
