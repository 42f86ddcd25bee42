"""The document of an analysis."""
