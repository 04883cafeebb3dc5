"""Classification rules on plain arrays."""
