"""A claim and evidence give a verdict."""
