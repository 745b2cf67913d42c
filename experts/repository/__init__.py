"""The experts for work on a run's files, and the ways in which models write edits."""
