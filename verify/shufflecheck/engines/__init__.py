"""Ways to execute a method."""
