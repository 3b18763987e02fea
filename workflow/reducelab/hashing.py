"""Short names for content."""

import json

import xxhash


def digest(*parts: object) -> str:
    """Sixteen hex digits that change whenever one of the JSON-like `parts` does."""
    return xxhash.xxh3_64_hexdigest(json.dumps(parts, sort_keys=True, default=repr).encode())
