"""A throwaway pod for each job."""
