"""Text from the tables, on its way to a terminal."""


def printable(line: str) -> str:
    """One line in which nothing can move the cursor, change a colour or turn the text round."""
    spaced = line.replace("\N{NO-BREAK SPACE}", " ").replace("\t", " ")
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in spaced)
