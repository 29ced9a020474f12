"""What a method does on one problem: along given paths of components, and in expectation."""
