"""A throwaway container for each job."""
