"""The one way to start project code."""
