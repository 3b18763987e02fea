"""Generated datasets, and the reader of users' files."""
