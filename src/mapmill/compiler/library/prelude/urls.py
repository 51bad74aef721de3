"""URLs, IP addresses and POSIX paths, in the plain cases on which all versions of Python agree."""

from __future__ import annotations

from ipaddress import AddressValueError
from typing import Any

from mapmill.compiler.library.prelude.primitives import address_of, as_text, standard_tuple, unsure


def _split_url(url: Any) -> Any:
    if not (as_text(url).isascii() and url.isprintable()) or url.startswith(" "):
        unsure("a URL has unusual characters")
    rest, _, fragment = url.partition("#")
    rest, _, query = rest.partition("?")
    scheme, colon, after = rest.partition(":")
    if colon and scheme.isalnum() and scheme[0].isalpha():
        scheme, rest = scheme.lower(), after
    elif colon and "/" not in scheme:
        unsure("a URL has an unusual scheme")
    else:
        scheme = ""
    host = rest[2:].partition("/")[0] if rest.startswith("//") else ""
    if "[" in host or "]" in host:
        unsure("a URL's host is in brackets")
    return scheme, host, rest[2 + len(host) :] if rest.startswith("//") else rest, query, fragment


def urlsplit_(url: Any) -> Any:
    return standard_tuple("urllib.parse.SplitResult", _split_url(url))


def urlparse_(url: Any) -> Any:
    scheme, host, path, query, fragment = _split_url(url)
    if ";" in path:
        unsure("a URL has parameters")
    return standard_tuple("urllib.parse.ParseResult", (scheme, host, path, "", query, fragment))


def host_name(netloc: Any) -> Any:
    if "%" in netloc or "[" in netloc:
        unsure("a URL's host is unusual")
    return netloc.rpartition("@")[2].partition(":")[0].lower() or None


def unquote_(string: Any) -> Any:
    if "%" not in as_text(string):
        return string
    text, *pieces = string.split("%")
    for piece in pieces:
        if len(piece) < 2 or piece[0] not in "01234567" or piece[1] not in "0123456789abcdefABCDEF":
            unsure("a URL has an escape that is not ASCII")
        text += chr(int(piece[:2], 16)) + piece[2:]
    return text


def unquote_plus_(string: Any) -> Any:
    return unquote_(as_text(string).replace("+", " "))


def parse_qsl_(qs: Any) -> Any:
    fields = (field.partition("=") for field in as_text(qs).split("&"))
    return [(unquote_plus_(name), unquote_plus_(value)) for name, _, value in fields if value]


def parse_qs_(qs: Any) -> Any:
    found: Any = {}
    for name, value in parse_qsl_(qs):
        found.setdefault(name, []).append(value)
    return found


def _address_number(address: Any) -> Any:
    """It is -1 unless the text is four plain numbers up to 255, with points between them."""
    parts, number = as_text(address).split("."), 0
    if len(parts) != 4:
        return -1
    for part in parts:
        if not (len(part) <= 3 and part.isascii() and part.isdigit()) or (len(part) > 1 and part[0] == "0"):
            return -1
        if (octet := int(part)) > 255:
            return -1
        number = 256 * number + octet
    return number


def IPv4Address_(address: Any) -> Any:
    if (number := _address_number(address)) < 0:
        raise AddressValueError
    return address_of(number)


def ip_address_(address: Any) -> Any:
    if (number := _address_number(address)) < 0:
        if ":" in address:
            unsure("IPv6 addresses are not compiled")
        raise ValueError
    return address_of(number)


def basename_(p: Any) -> Any:
    return as_text(p).rpartition("/")[2]


def splitext_(p: Any) -> Any:
    stem, dot, ending = basename_(p).rpartition(".")
    return (p[: len(p) - len(ending) - 1], dot + ending) if stem.strip(".") else (p, "")
