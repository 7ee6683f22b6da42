"""What alarms have and policies do not: a status for each key, and timers that change it."""
