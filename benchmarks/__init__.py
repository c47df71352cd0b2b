"""`make bench`: each `bench_*.py` module has a `main()` that prints its own table."""
