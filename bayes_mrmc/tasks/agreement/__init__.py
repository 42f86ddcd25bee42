"""Agreement of quantitative scores: analyse a study, simulate many, or size one."""
