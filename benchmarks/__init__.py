"""Speed, as ratios to peers. docs/performance.md gives the method and the figures."""
