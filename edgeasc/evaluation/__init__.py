"""Metrics, the scoring of a classifier, and a run's report."""
