"""One eval from start to finish."""
