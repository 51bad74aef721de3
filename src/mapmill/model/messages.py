"""Numbers and users' text, as messages show them."""

from __future__ import annotations


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def show_seconds(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.{1 if seconds < 0.00995 else 0}f} ms"
    if seconds < 59.95:
        return f"{seconds:.{2 if seconds < 9.995 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def printable(text: str) -> str:
    """One line, with escapes for whatever a terminal would obey or a reader could not see."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def printable_lines(text: str) -> str:
    """The same as `printable`, but line ends and tabs are kept."""
    lines = text.replace("\r\n", "\n").split("\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)


def system_trouble(error: OSError | MemoryError) -> str:
    """What the operating system refused, where mapmill knows no more than that."""
    if isinstance(error, MemoryError):
        return "the machine is out of memory. A smaller --memory or fewer --workers may help"
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)


def how_to_install(extra: str) -> str:
    """mapmill is installed from a clone, so a package index may give something else under its name."""
    return f'in your clone of mapmill, run pip install ".[{extra}]"'
