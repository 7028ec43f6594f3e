"""The user's project: manifest, git context and run directories."""
