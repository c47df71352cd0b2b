"""One module per family of kernels. Each offers ways to run an operation, with their costs.

Instruction counts of assembly follow from its text. Those of C are fitted to what clang and GCC
emit at -O2; `benchmarks/bench_compiler.py` prints predictions beside measurements.
"""
