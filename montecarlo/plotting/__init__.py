"""Figures: one visual language, and the natural plot of a sweep."""
