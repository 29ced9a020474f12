"""Studies of the rates that the two papers state. Nothing in the core imports them."""
