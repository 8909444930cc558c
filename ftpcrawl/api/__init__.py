"""The Python API: `walk`, `Catalog` and the fsspec file system."""
