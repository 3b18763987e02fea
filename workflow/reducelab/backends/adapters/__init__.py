"""Libraries, and variants that need host logic. Each module has `make(request) -> Operation`."""
