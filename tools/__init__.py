"""What maintains the project. It is not installed with it."""
