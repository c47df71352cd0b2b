"""The fixed-point front end: its tables, and its host build."""
