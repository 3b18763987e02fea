"""Reading a user's kernel, experimenting on it, and giving a verdict."""
