"""What both modules use: jobs in a worker process, the set-up of dependencies, and scene nodes for results."""
