"""The report's figures, by section. Each simulates what it needs now, and is drawn later."""
