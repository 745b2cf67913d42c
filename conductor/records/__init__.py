"""What a run is, what it emits, and where that is kept."""
