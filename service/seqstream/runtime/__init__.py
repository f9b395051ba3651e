"""The service: consumer loop, partition workers, snapshots, reports and metrics."""
