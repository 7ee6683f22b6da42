"""One module a benchmark. Each has `run(runner)`, which measures and returns Markdown."""
