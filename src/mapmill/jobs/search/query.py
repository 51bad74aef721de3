"""A search query: terms that must all match, `a OR b`, `-term`, `prefix*`, `"a phrase"` and brackets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mapmill.jobs.words import Words
from mapmill.model.errors import UsageError
from mapmill.model.records import record

_OPENING, _CLOSING = "(（", ")）"
# What opens groups, a minus, a quoted text with its star or else a bare word, and what closes groups.
_TERM = r'((?:-?[(（])*)(-?)(?:"(.+?)"(\*?)([)）]*)(?!\S)|(\S*))'
_DEEPEST = 50
# Other search engines' operators, and ours as a word processor or a Chinese keyboard types them.
_LOOKALIKES = {
    r"^[!！－–—−]": "write -word to leave a word out",
    r"[|｜]": "write OR between the words",
    r"\*(?=.)|＊": "only a * at the end of a word stands for any letters",
    r"^“(?!.*”)": 'put a phrase in straight quotes, as in "two words"',
}
_CHINESE = r"[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"


class Word(NamedTuple):
    """Stands for the indexed word `text` and, if an end of it is open, for longer ones."""

    text: str
    open_start: bool = False
    open_end: bool = False
    #: The stem of a prefix, if it is shorter or spelled otherwise: `happy*` must find `happi`.
    stem: str | None = None

    def matches(self, word: str) -> bool:
        if self.open_start:
            return self.text in word if self.open_end else word.endswith(self.text)
        return word in (self.text, self.stem) or (self.open_end and word.startswith(self.text))


@record
class Phrase:
    """Words that must stand at these distances from the first. A stop word leaves a gap."""

    words: tuple[Word, ...]
    distances: tuple[int, ...]


@record
class AnyOf:
    choices: tuple[Query, ...]


@record
class AllOf:
    required: tuple[Query, ...]
    excluded: tuple[Query, ...] = ()


Query = Word | Phrase | AnyOf | AllOf


def wanted_terms(query: Query) -> list[Word | Phrase]:
    """The distinct words and phrases that count towards a match, and not against it."""
    if isinstance(query, Word | Phrase):
        return [query]
    parts = query.choices if isinstance(query, AnyOf) else query.required
    return list(dict.fromkeys(term for part in parts for term in wanted_terms(part)))


def wanted_words(query: Query) -> list[Word]:
    each = (term.words if isinstance(term, Phrase) else [term] for term in wanted_terms(query))
    return sorted({word for words in each for word in words}, key=lambda word: word[:3])


def parse(text: str, words: Words, has_positions: bool = False, has_vocabulary: bool = False) -> Query:
    """The last two arguments say what the index holds beside its parts."""
    # With ascii tokens, a no-break space is part of a word.
    tokens = _tokens(text, re.ASCII if words.tokens == "ascii" else 0, words)
    _check_operators([token.typed for token in tokens])
    query = _Parser(words, has_positions, has_vocabulary).group(iter(tokens))
    if query is None:
        raise UsageError(
            "the query has no word to look for" + ("; stop words are not indexed" if words.stop_words else "")
        )
    return query


class _Token(NamedTuple):
    typed: str
    #: "(" or ")" if it opens or closes a group, a quote if it was in quotes, and otherwise empty.
    kind: str = ""
    text: str = ""
    is_excluded: bool = False
    is_prefix: bool = False


def _bare(typed: str) -> _Token:
    text = typed.removeprefix("-")
    return _Token(typed, "", text.removesuffix("*"), text != typed, text.endswith("*"))


def _unpaired(text: str) -> tuple[int, int]:
    """How many brackets of the text close one from before it, and how many are left open."""
    closing = opening = 0
    for character in text:
        if character in _CLOSING and not opening:
            closing += 1
        else:
            opening += (character in _OPENING) - (character in _CLOSING)
    return closing, opening


def _tokens(text: str, flags: int, words: Words) -> list[_Token]:
    """Brackets form a group only if they pair up across terms, since `(void)` or `f(x)` may be a word."""
    matches = [match for match in re.finditer(_TERM, text, flags) if match[0]]
    words_keep_brackets = words.split("(a)") != ["a"]
    tokens: list[_Token] = []
    depth, pairs_up = 0, True
    for match in matches:
        front, minus, quoted, star, back, bare = match.groups("")
        openers, core = re.findall("-?.", front), bare.rstrip(_CLOSING)
        if quoted:
            term, closers = (
                _Token(f'{minus}"{quoted}"{star}', '"', quoted, bool(minus), bool(star)),
                len(back),
            )
        else:
            # The word keeps the brackets at its ends that pair up within it. The others are left over.
            closing, opening = _unpaired(core)
            opens, closers = len(openers) - closing, len(bare) - len(core) - opening
            pairs_up = pairs_up and min(opens, closers) >= 0
            around = max(min(opens, closers), 0) * words_keep_brackets
            opens, closers = max(opens - around, 0), max(closers - around, 0)
            term = _bare("".join(openers[opens:]) + minus + bare[: len(bare) - closers])
            del openers[opens:]
        tokens += [_Token(opener, "(", is_excluded=len(opener) > 1) for opener in openers]
        tokens += [term] * bool(term.typed) + [_Token(")", ")")] * closers
        if depth + len(openers) > _DEEPEST:
            raise UsageError(f"brackets may be nested {_DEEPEST} deep at most")
        depth += len(openers) - closers
        pairs_up = pairs_up and depth >= 0
    if (pairs_up and not depth) or all(token.kind not in ("(", ")") for token in tokens):
        return tokens
    if any(match[0] == "OR" or match[3] for match in matches):
        raise UsageError(
            "the brackets do not pair up. Put spaces around each group, and quotes around a word that has "
            "a bracket"
        )
    return [_bare(match[0]) for match in matches]


def _check_operators(terms: list[str]) -> None:
    for before, term, after in zip(["", *terms], terms, [*terms[1:], ""]):
        if term in ("OR", "AND") and (
            before.lstrip("-") in ("", "OR", "AND", *_OPENING) or after in ("", "OR", "AND", ")")
        ):
            raise UsageError(f'{term} needs a word on each side; to look for it, write "{term}"')
        if term == "NOT":
            raise UsageError('write -word to leave a word out, or "NOT" to look for it')
        if term in ("-", "*", "-*") or term.startswith("--"):
            raise UsageError(f'{term} is neither a word nor an option; to look for it, write "{term}"')


def _check_lookalikes(term: str, parts: list[str]) -> None:
    """Refuse a mark that looks like an operator if tokenizing would drop it, and so change the query."""
    for pattern, advice in _LOOKALIKES.items():
        if (mark := re.search(pattern, term)) and not any(mark[0] in part for part in parts):
            raise UsageError(f'{advice}; to look for {term} as it is, write "{term}"')


@record
class _Parser:
    """Its methods return None for a term that has no indexed words, such as a stop word, which is dropped."""

    words: Words
    has_positions: bool
    has_vocabulary: bool

    def group(self, tokens: Iterator[_Token]) -> Query | None:
        """Reads up to the bracket that closes the group, or to the end. OR binds more tightly than AND."""
        required: list[list[Query | None]] = []
        excluded: list[Query | None] = []
        follows_or = follows_excluded = False
        for token in tokens:
            if token.kind == ")":
                break
            if token.typed in ("OR", "AND"):
                follows_or = token.typed == "OR"
                continue
            if follows_or and (token.is_excluded or follows_excluded):
                raise UsageError("OR cannot join a word that is left out with -")
            term = self.group(tokens) if token.kind == "(" else self._term(token)
            if token.is_excluded:
                excluded.append(term)
            elif follows_or:
                required[-1].append(term)
            else:
                required.append([term])
            follows_or, follows_excluded = False, token.is_excluded
        wanted = tuple(AnyOf(terms) for choices in required if (terms := tuple(filter(None, choices))))
        if excluded and not wanted:
            raise UsageError(
                "the query, or a group in it, has no word to look for; -word only leaves files out"
            )
        return AllOf(wanted, tuple(filter(None, excluded))) if wanted else None

    def _term(self, token: _Token) -> Query | None:
        words, is_quoted = self.words, token.kind == '"'
        if not is_quoted and token.text.startswith('"'):
            raise UsageError(f"the quote in {token.typed} does not close at the end of a word")
        text = words.normalized(token.text)
        parts = words.split(text)
        if not is_quoted:
            _check_lookalikes(token.text + "*" * token.is_prefix, parts)
        has_spaces = len(parts) > 1 and len(text.split()) > 1
        # A pattern or a segmenter cannot recognize a prefix, and a pattern may need the text around a word.
        # The term, or the end of the phrase, is then taken as it was typed.
        if token.is_prefix and (words.pattern is not None or words.tokens == "chinese"):
            *before, last = text.rsplit(maxsplit=1) if has_spaces and self.has_positions else [text]
            parts = [*words.split("".join(before)), last]
        elif words.pattern is not None and not parts:
            parts = [text]
        if has_spaces and len(parts) > 1 and not self.has_positions:
            raise UsageError(
                f"this index has no word positions, so it cannot find the phrase {token.typed}: "
                "build it with --positions"
            )
        is_phrase = is_quoted and self.has_positions
        found: dict[int, Word] = {}
        for place, part in enumerate(parts):
            is_last = place == len(parts) - 1
            if is_last and token.is_prefix:
                prefix, stem = words.folded(part), words.form(part)
                found[place] = Word(
                    prefix, open_end=True, stem=None if stem.startswith(prefix) else stem or None
                )
            elif form := words.form(part):
                # A Chinese word may lie inside a longer one, but not where the phrase goes on.
                is_open = self.has_vocabulary and bool(re.search(_CHINESE, form))
                found[place] = Word(
                    form, is_open and not (is_phrase and place), is_open and (is_last or not is_phrase)
                )
        if is_phrase and len(found) > 1:
            return Phrase(tuple(found.values()), tuple(place - min(found) for place in found))
        return AllOf(tuple(found.values())) if found else None
