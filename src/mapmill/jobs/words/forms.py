"""The form in which a word is counted and indexed: without its accents, or as its stem."""

from __future__ import annotations

import re
import threading
import unicodedata

from mapmill.model.errors import UsageError

# Vowel signs and voicing marks, as in Hindi and Japanese, lie outside this range and stay. So do the marks
# of Cyrillic letters such as й, which are letters of their own.
_ACCENTS = re.compile(r"(?<=[^\W\d_\u0400-\u052f])[\u0300-\u036f]+|(?<=[\u0400-\u052f])\u0301")
# Unicode does not decompose a letter with a stroke, and Russian is commonly typed without ё.
_PLAIN_LETTERS = str.maketrans("øØłŁđĐħĦёЁ", "oOlLdDhHеЕ")
_stemmers = threading.local()  # A stemmer has state, so threads must not share one.


def without_accents(word: str) -> str:
    if word.isascii():
        return word
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", plain).translate(_PLAIN_LETTERS)


def stem_of(word: str, language: str) -> str:
    """A word that would be left empty, such as `s` by Porter's rules, stays as it is."""
    if (stemmer := getattr(_stemmers, language, None)) is None:
        import Stemmer

        stemmer = Stemmer.Stemmer(language, 0)  # It needs no cache, since it sees distinct words.
        setattr(_stemmers, language, stemmer)
    return stemmer.stemWord(word) or word


def check_language(language: str) -> None:
    import Stemmer

    if language not in Stemmer.algorithms():
        raise UsageError(
            f"there is no stemmer for {language!r}: choose from {', '.join(Stemmer.algorithms())}"
        )
