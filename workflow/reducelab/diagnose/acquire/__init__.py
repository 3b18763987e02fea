"""From a file to launches. Nothing after this package reads source, except to quote a line."""
