"""A run as one HTML page, for `report --html` and for the live dashboard."""
