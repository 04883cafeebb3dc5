"""Classification rules on plain arrays, and the estimators that offer them to users."""
