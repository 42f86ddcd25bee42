"""A threshold analysis in words, tables and figures."""
