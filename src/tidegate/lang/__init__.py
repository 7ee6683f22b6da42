"""Front ends: from the text of a program to its catalog."""
