"""What Tidegate keeps on disk."""
