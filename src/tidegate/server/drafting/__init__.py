"""What can be learnt of a program without running it for real."""
