"""The rules as scikit-learn estimators. Nothing else loads scikit-learn."""
