"""The words, tables and figures of each command's result."""
