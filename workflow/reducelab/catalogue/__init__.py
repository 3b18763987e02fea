"""What there is to measure: variants, their launches, and the plan of a sweep."""
