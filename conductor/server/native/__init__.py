"""Our own API, under /v1/runs, /v1/experts and /v1/execute."""
