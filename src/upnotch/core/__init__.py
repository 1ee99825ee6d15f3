"""What every other package needs: the config, errors, secrets, text and the state folder."""
