"""What the methods return, and its round trip through plain dicts of arrays."""
