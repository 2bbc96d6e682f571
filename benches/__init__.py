"""Benchmarks. `benches/run` runs them; `docs/performance.md` has the method and the figures."""
