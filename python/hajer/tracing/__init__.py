"""The SDK that runs inside the user's application."""
