"""One module a section. Each turns a study into sentences, tables and figures."""
