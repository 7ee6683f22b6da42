"""What is built on runs: history, backtests, explanations and tests."""
