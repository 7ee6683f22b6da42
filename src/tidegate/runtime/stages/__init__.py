"""A plan as tasks that exchange parcels, for a cluster to run. Nothing here knows Spark."""
