"""One reader per file format. Each yields a RawTable; what its cells mean is checked elsewhere."""
