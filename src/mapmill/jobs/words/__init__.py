"""What a word is, for word count, index and search alike.

This module is the definition, in plain Python, so that search can use it without importing NumPy.
`tokenizing` gives the same words for whole columns of lines.
"""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from mapmill.jobs.words.forms import check_language, stem_of, without_accents
from mapmill.model.errors import InputError, UsageError
from mapmill.model.messages import how_to_install

TOKENS = ("whitespace", "ascii", "letters", "words", "chinese")
_PATTERNS = {"whitespace": r"\S+", "ascii": r"[^ \t-\r]+"}
_POSIX_CLASS = re.compile(r"(?<!\\)\[[^]]*(?<!\\)(\[:[a-z]+:\])")
_COMMENT = re.compile(r"^[^\S\n]*#.*\S|(?<=\S)[^\S\n]+#[^\S\n].*", re.MULTILINE)

#: Whether a character may start a word, and whether it may continue one.
Roles = tuple[Callable[[str], object], Callable[[str], object]]


def _or_mark(starts: Callable[[str], bool]) -> Roles:
    """Vowel signs and accents belong to the letter before them."""
    return starts, lambda character: starts(character) or unicodedata.category(character).startswith("M")


RUNS = {"letters": _or_mark(str.isalpha), "words": _or_mark(str.isalnum)}


@dataclass(frozen=True)
class Words:
    """The settings that decide which words a text has.

    A line is lower-cased if `lower` is set, normalized to NFC, and cut into words.
    Then accents are folded, stop words are dropped, and the other words are stemmed, in that order.

    >>> Words("letters", lower=True, stop_words=["the"]).cut("The mill's wheel")
    ['mill', 's', 'wheel']
    """

    tokens: str = "whitespace"
    #: A regular expression whose matches within a line are the words, in place of `tokens`.
    pattern: str | None = None
    lower: bool = False
    stop_words: Iterable[str] = ()
    #: Whether files are web pages, of which only the visible text is read.
    html: bool = False
    #: The language of a Snowball stemmer, such as "english".
    stem: str | None = None
    fold_accents: bool = False

    def __post_init__(self) -> None:
        if self.tokens not in TOKENS:
            raise UsageError(f"unknown tokens {self.tokens!r}: choose from {', '.join(TOKENS)}")
        if self.pattern is not None:
            if self.tokens != Words.tokens:
                raise UsageError("give tokens or a pattern, not both")
            # `re` would read [[:alpha:]] as one of a few letters, followed by a "]".
            if named := _POSIX_CLASS.search(self.pattern):
                raise UsageError(
                    f"Python's patterns have no {named[1]}: write \\w, \\d or a range such as a-z"
                )
            try:
                re.compile(self.pattern)
            except (re.error, OverflowError) as error:
                raise UsageError(f"the pattern {self.pattern} is not a regular expression: {error}") from None
        if self.tokens == "chinese" and not importlib.util.find_spec("rjieba"):
            raise UsageError(f"Chinese words need a segmenter: {how_to_install('chinese')}")
        if self.stem is not None:
            check_language(self.stem)
        if isinstance(self.stop_words, str | os.PathLike):
            raise UsageError("stop_words takes a list of words; read_stop_words(path) gives one")
        entries = map(self.normalized, self.stop_words)
        if self.tokens in RUNS:  # In the text, "don't" becomes two words, so it must in the list too.
            entries = map(self.normalized, (word for entry in entries for word in self.split(entry)))
        object.__setattr__(self, "stop_words", tuple(sorted(set(map(self.folded, entries)))))

    def normalized(self, text: str) -> str:
        return unicodedata.normalize("NFC", text.lower() if self.lower else text)

    def split(self, line: str) -> list[str]:
        """The words of a normalized line, stop words included."""
        return [line[start:end] for start, end in self.spans(line)]

    def cut(self, line: str) -> list[str]:
        return list(filter(None, map(self.form, self.split(self.normalized(line)))))

    def folded(self, text: str) -> str:
        return without_accents(text) if self.fold_accents else text

    def form(self, word: str) -> str:
        """A word of `split` as it is counted and indexed. It is empty for a stop word."""
        if (word := self.folded(word)) in self.stop_set:
            return ""
        return word if self.stem is None else stem_of(word, self.stem)

    @property
    def changes_words(self) -> bool:
        """Whether `form` can give a word other than the one that it gets."""
        return self.fold_accents or self.stem is not None

    @functools.cached_property
    def stop_set(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    def spans(self, line: str) -> Iterator[tuple[int, int]]:
        """Where each word of a normalized line starts and ends."""
        if self.tokens in RUNS:
            return _runs(line, *RUNS[self.tokens])
        if self.tokens == "chinese":
            return _segments(line)
        matches = re.finditer(_PATTERNS[self.tokens] if self.pattern is None else self.pattern, line)
        return (match.span() for match in matches if match[0])


def _runs(
    line: str, starts: Callable[[str], object], continues: Callable[[str], object]
) -> Iterator[tuple[int, int]]:
    at = 0
    while at < len(line):
        start, at = at, at + 1
        if starts(line[start]):
            while at < len(line) and continues(line[at]):
                at += 1
            yield start, at


def _segments(line: str) -> Iterator[tuple[int, int]]:
    """Where the segmenter's words lie. Segments with no letter or digit are left out."""
    import rjieba

    return ((start, end) for word, start, end in rjieba.tokenize(line) if any(map(str.isalnum, word)))


def read_stop_words(path: str | os.PathLike[str]) -> list[str]:
    """The words of a UTF-8 file, which are separated by spaces, commas or line ends.

    `#` starts a comment, unless it is alone on its line.
    """
    try:
        with open(path, encoding="utf-8-sig") as file:
            entries = _COMMENT.sub("", file.read()).split()
    except OSError as error:
        raise InputError(f"cannot read the stop words in {os.fspath(path)}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{os.fspath(path)} is not UTF-8 text: save the stop words as UTF-8") from None
    # Each entry is also kept uncut, because a comma may itself be a stop word.
    return [*entries, *(word for entry in entries for word in re.findall('[^,;"，；、]+', entry))]
