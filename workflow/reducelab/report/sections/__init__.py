"""One module a view. Each turns the findings into sentences, tables and figures."""
