"""Requests, errors and bytes for each hour, site section and browser, from a combined-format log."""

import re
from urllib.parse import urlsplit

from mapmill import Job, Sum

LINE = re.compile(
    r"^(\S+) \S+ (\S+) \[(\d{2}/\w{3}/\d{4}):(\d{2}):\d{2}:\d{2} [+-]\d{4}\] "
    r'"([A-Z]+) (\S+) HTTP/[\d.]+" (\d{3}) (\d+|-) "([^"]*)" "([^"]*)"'
)
BOT = re.compile(r"bot|spider|crawl", re.IGNORECASE)
STATIC = (".css", ".js", ".png", ".ico")
# Order matters: Edge also says Chrome, and Chrome also says Safari.
BROWSERS = [("Edg/", "Edge"), ("Firefox/", "Firefox"), ("Chrome/", "Chrome"), ("Safari/", "Safari")]


def browser_of(agent):
    if BOT.search(agent):
        return "bot"
    for token, name in BROWSERS:
        if token in agent:
            return name
    return "other"


def mapper(_, line):
    match = LINE.match(line)
    if match is None:
        return
    ip, user, day, hour, method, url, status, size, referrer, agent = match.groups()
    try:
        path = urlsplit(url).path
    except ValueError:
        return
    if path.lower().endswith(STATIC):
        return
    section = path.strip("/").split("/")[0] or "(root)"
    is_error = 1 if int(status) >= 400 else 0
    yield (hour, section, browser_of(agent)), (1, is_error, 0 if size == "-" else int(size))


job = Job(mapper=mapper, reducer=Sum)
