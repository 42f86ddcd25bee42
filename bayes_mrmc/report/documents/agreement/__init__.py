"""Agreement in words, tables and figures: of one study, of simulated ones, and of a size."""
