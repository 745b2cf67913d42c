"""What a run changed in the attached files: as a diff, and applied to the originals."""
