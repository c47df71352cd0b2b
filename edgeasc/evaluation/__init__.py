"""Metrics, studies and reports."""
