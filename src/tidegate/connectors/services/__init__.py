"""What calls and discoveries share, and the services that need no protocol: Python and programs."""
