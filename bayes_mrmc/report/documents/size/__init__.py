"""The document of `size`."""
