"""`make bench-wide`: the CPU time of each feature, through each door, at a small and at a large size."""
