"""Commands that measure Railbed against its targets. docs/performance.md has the figures."""
