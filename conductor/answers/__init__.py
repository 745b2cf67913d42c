"""What a reply gives as its answer, and whether two answers are the same."""
