"""What a message or a file row means, and what the service publishes."""
