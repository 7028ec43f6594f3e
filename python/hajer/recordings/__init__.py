"""Model calls that are kept in the project, so that a test can run without the model."""
