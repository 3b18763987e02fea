"""Planning the launches that the `exact` variants of several operations share."""
