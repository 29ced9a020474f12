"""The families of instance that the search builds. A candidate gives a float instance to search with, and from the
same code an exact one to confirm."""
