"""Where the commands of devices go."""
