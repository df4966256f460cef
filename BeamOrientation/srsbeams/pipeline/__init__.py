"""The jobs: the only place that combines the stages."""
