"""What the workflow's rules run, a module each, and the sweep that names their files."""
