"""The store that several machines share: PostgreSQL, and a folder or S3 for content."""
