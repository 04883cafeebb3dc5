"""Two ways to simulate a cell, and the estimates that they give."""
