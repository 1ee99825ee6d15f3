"""Gates and measurements as tasks on a Ray cluster. Only `relay` imports Ray."""
