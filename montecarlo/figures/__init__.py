"""The figures that a course shows, for any problem. Each takes axes, and returns them."""
