"""A protocol: one plan of a study, which `size`, `operating`, `interim` and `analyze` follow."""
