"""What a program would have raised and sent. Nothing is sent, and nothing is changed."""
