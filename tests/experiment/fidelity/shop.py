"""What is true of the service in the tests' Prometheus."""

START, SCRAPE, LENGTH = 1_700_000_100, 15, 3 * 3600
PER_REQUEST, IDLE, REQUEST, TARGET = 0.02, 0.03, 0.5, 70
