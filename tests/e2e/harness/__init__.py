"""What the end-to-end and chaos suites share."""
