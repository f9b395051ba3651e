"""A real Apache Kafka broker and a real Redis on loopback, for tests, benchmarks and local work."""
