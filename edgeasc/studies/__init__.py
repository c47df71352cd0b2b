"""Repeated trainings and their tables: cross-validation, the papers' studies and the search."""
