"""Run every benchmark, or those named: `make bench ONLY="compiler frontend"`."""

import importlib
import sys
from pathlib import Path

available = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
if unknown := set(sys.argv[1:]) - set(available):
    sys.exit(f"No benchmark {', '.join(sorted(unknown))}. Choose from: {', '.join(available)}.")
for name in sys.argv[1:] or available:
    module = importlib.import_module(f"benchmarks.bench_{name}")
    print(f"\n== {name}: {module.__doc__.splitlines()[0]}\n", flush=True)
    module.main()
