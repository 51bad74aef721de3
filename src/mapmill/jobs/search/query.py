"""A search query: terms that must all match, `a OR b`, `-term`, `prefix*` and `"term"` as written."""

from __future__ import annotations

import re
from typing import NamedTuple

from mapmill import UsageError
from mapmill.jobs.words import Words

_TERM = r'(-?)(?:"(.+?)"(\*?)(?!\S)|(\S+))'
# Other search engines' operators, and ours as a word processor or a Chinese keyboard types them.
_LOOKALIKES = {
    r"^[!！－–—−]": "write -word to leave a word out",
    r"[|｜]": "write OR between the words",
    r"\*(?=.)|＊": "only a * at the end of a word stands for any letters",
    r"^“(?!.*”)": "an index has no word positions, so it cannot find a phrase",
}


class Word(NamedTuple):
    text: str
    is_prefix: bool = False

    def matches(self, word: str) -> bool:
        return word.startswith(self.text) if self.is_prefix else word == self.text


#: What one term of the query is cut into. A file must have all of these words.
Term = list[Word]


class Query(NamedTuple):
    #: A file must match one term of each list.
    required: list[list[Term]]
    excluded: list[Term]

    def wanted_words(self) -> list[Word]:
        return sorted({word for terms in self.required for term in terms for word in term})


def parse(text: str, words: Words) -> Query:
    # With ascii tokens, a no-break space is part of a word.
    typed = list(re.finditer(_TERM, text, re.ASCII if words.tokens == "ascii" else 0))
    _check_operators([match[0] for match in typed])
    required: list[list[Term]] = []
    excluded: list[Term] = []
    previous = ""
    for match in typed:
        if match[0] not in ("OR", "AND"):
            term = _term(match, words)
            if match[1]:
                excluded.append(term)
            elif previous == "OR":
                required[-1].append(term)
            else:
                required.append([term])
        previous = match[0]
    # A term that has no indexed words, such as a stop word, is dropped.
    required = [terms for choices in required if (terms := list(filter(None, choices)))]
    if not required:
        raise UsageError(
            "the query has no word to look for"
            + ("; stop words are not indexed" if words.stop_words else "")
            + ("; -word only leaves files out" if excluded else "")
        )
    return Query(required, list(filter(None, excluded)))


def _check_operators(terms: list[str]) -> None:
    for before, term, after in zip(["", *terms], terms, [*terms[1:], ""]):
        if term in ("OR", "AND") and {before, after} & {"", "OR", "AND"}:
            raise UsageError(f'{term} needs a word on each side; to look for it, write "{term}"')
        if term == "OR" and (before.startswith("-") or after.startswith("-")):
            raise UsageError("OR cannot join a word that is left out with -")
        if term == "NOT":
            raise UsageError('write -word to leave a word out, or "NOT" to look for it')
        if term.startswith("(") and "OR" in terms:
            raise UsageError("a query has no brackets: `a b OR c` means a, and also b or c")
        if term in ("-", "*", "-*") or term.startswith("--"):
            raise UsageError(f'{term} is neither a word nor an option; to look for it, write "{term}"')


def _check_lookalikes(term: str, parts: list[str]) -> None:
    """Refuse a mark that looks like an operator if tokenizing would drop it, and so change the query."""
    for pattern, advice in _LOOKALIKES.items():
        if (mark := re.search(pattern, term)) and not any(mark[0] in part for part in parts):
            raise UsageError(f'{advice}; to look for {term} as it is, write "{term}"')


def _term(match: re.Match[str], words: Words) -> Term:
    _, quoted, star, bare = match.groups()
    if bare and bare.startswith('"'):
        raise UsageError(f"the quote in {bare} does not close at the end of a word")
    text, is_prefix = (quoted, bool(star)) if quoted else (bare.removesuffix("*"), bare.endswith("*"))
    text = words.normalized(text)
    parts = words.split(text)
    if bare:
        _check_lookalikes(bare, parts)
    # A pattern or a segmenter cannot recognize a prefix, and a pattern may need the text around a word.
    # The term is then taken as it was typed.
    if words.pattern is not None or words.tokens == "chinese":
        parts = [text] if is_prefix or (words.pattern is not None and not parts) else parts
    if len(parts) > 1 and len(text.split()) > 1:
        raise UsageError(f"an index has no word positions, so it cannot find the phrase {match[0]}")
    last = [Word(parts.pop(), is_prefix=True)] if is_prefix and parts else []
    return [Word(part) for part in parts if part not in words.stop_set] + last
