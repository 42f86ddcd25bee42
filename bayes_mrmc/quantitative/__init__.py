"""Agreement of quantitative scores: classical and posterior limits, simulation and sizing."""
