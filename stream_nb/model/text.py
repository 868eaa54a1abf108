"""Symbols as 64-bit hashes: a whole value for a category, and its words for a text."""

import unicodedata
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, repeat

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Floats, Ints, Mask, inlined, kernel
from stream_nb.model.values import Symbol, label_text

SPELLED_LENGTH = 80  # how much of a category or word is kept for display

Codes = NDArray[np.uint32]
Scripts = NDArray[np.uint16]

# What a character is to the tokeniser. Any other script gets a number of its own, from its name.
_UNSEEN, _SPACE, _PUNCTUATION, _MARK, _SIGN, _HAN, _HANGUL, _HIRAGANA, _KATAKANA, _UNSPACED, _LATIN = range(11)
_SCRIPT_OF_NAME = {
    "CJK": _HAN, "IDEOGRAPHIC": _HAN, "HANGUL": _HANGUL, "HIRAGANA": _HIRAGANA, "KATAKANA": _KATAKANA, "LATIN": _LATIN,
    "KATAKANA-HIRAGANA": _MARK, "THAI": _UNSPACED, "LAO": _UNSPACED, "KHMER": _UNSPACED, "MYANMAR": _UNSPACED,
}  # fmt: skip
_scripts: Scripts = np.zeros(0x110000, np.uint16)  # filled in as characters turn up


@dataclass(frozen=True, slots=True)
class Tokens:
    """Document i has the tokens from `bounds[i]` up to `bounds[i + 1]`."""

    bounds: Ints
    keys: Ints
    spans: Ints  # (tokens, 2): where each one is in `text`
    text: str
    lengths: Floats  # of each document, in words as a reader would count them

    def of(self, documents: Ints) -> tuple[Ints, Ints]:
        """For each token of these documents: which of them it is in, and its number."""
        return _expand(self.bounds, documents)

    def spell(self, tokens: Ints) -> list[str]:
        return [self.text[start : min(end, start + SPELLED_LENGTH)] for start, end in self.spans[tokens].tolist()]


class Documents:
    """The symbols of a batch. Each reading is worked out once, when it is first asked for."""

    def __init__(self, values: Sequence[Symbol]) -> None:
        self.values = values
        self._all_strings = {str}.issuperset(map(type, values))

    @cached_property
    def has_lists(self) -> bool:
        return not self._all_strings and bool(self.listed.any())

    @cached_property
    def size(self) -> int:
        """In characters, roughly."""
        lists = compress(self.values, self.listed) if self.has_lists else ()
        return sum(map(len, self._strings)) + 3 * sum(len(tokens) for tokens in lists if isinstance(tokens, list))

    @cached_property
    def listed(self) -> Mask:
        """Which came as lists of tokens."""
        if self._all_strings:
            return np.zeros(len(self.values), bool)
        return np.array([isinstance(value, list) for value in self.values], bool)

    @cached_property
    def categories(self) -> Tokens:
        return _tokenise(self._strings, np.ones(len(self.values), bool))

    @cached_property
    def words(self) -> Tokens:
        """A string is normalised (NFKC), case-folded and split. A list's tokens are taken as they are.

        >>> words = Documents(["VPN이 안돼요!", "東京タワー"]).words
        >>> words.spell(np.arange(len(words.keys)))
        ['vpn', '이', '안돼요', '안', '안돼', '돼요', '!', '東', '京', '東京', 'タワー', 'タワ', 'ワー']
        """
        folded = list(map(str.casefold, map(unicodedata.normalize, repeat("NFKC"), self._strings)))  # type: ignore[arg-type]
        if not self.has_lists:
            return _tokenise(folded, self.listed)
        pieces = [value if isinstance(value, list) else [text] for value, text in zip(self.values, folded, strict=True)]
        counts = np.fromiter(map(len, pieces), np.int64)
        tokens = _tokenise(list(chain.from_iterable(pieces)), np.repeat(self.listed, counts))
        firsts = np.append(0, np.cumsum(counts))
        lengths = np.diff(np.append(0, np.cumsum(tokens.lengths))[firsts])
        return Tokens(tokens.bounds[firsts], tokens.keys, tokens.spans, tokens.text, lengths)

    @cached_property
    def _strings(self) -> Sequence[str]:
        if self._all_strings:
            return self.values  # type: ignore[return-value]
        return ["" if isinstance(value, list) else label_text(value) for value in self.values]


def _tokenise(pieces: Sequence[str], whole: Mask) -> Tokens:
    encoded = "".join(pieces).encode("utf-32-le", "replace")
    codes, sizes = np.frombuffer(encoded, np.uint32), np.fromiter(map(len, pieces), np.int64, len(pieces))
    while (found := _split(codes, sizes, whole, _scripts))[0]:
        for code in np.unique(codes[_scripts[codes] == _UNSEEN]).tolist():
            _scripts[code] = _script(chr(code))
    _, bounds, keys, spans, lengths = found
    return Tokens(bounds, keys, spans, encoded.decode("utf-32-le"), lengths)


def _script(character: str) -> int:
    category, first_word = unicodedata.category(character), unicodedata.name(character, "").partition(" ")[0]
    if character.isspace():
        return _SPACE
    if category[0] == "N" or character == "_":
        return _LATIN  # so that mp3 is one word
    if category[0] == "L" or (category[0] == "M" and first_word in _SCRIPT_OF_NAME):
        return _SCRIPT_OF_NAME.get(first_word) or 256 + zlib.crc32(first_word.encode()) % 65000
    if category[0] == "M" and first_word != "VARIATION":
        return _MARK
    return _SIGN if category in ("Sc", "So") or character in "!?" else _PUNCTUATION


@inlined
def _emit(codes: Codes, start: int, end: int, keys: Ints, spans: Ints, count: int) -> int:
    """The hash is part of the model format: changing it would orphan every saved count."""
    state = np.uint64(0xCBF29CE484222325)
    for at in range(start, end):
        state = (state ^ np.uint64(codes[np.uint64(at)])) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    keys[count], spans[count, 0], spans[count, 1] = np.int64(state * np.uint64(0xD6E8FEB86659FD93)), start, end
    return count + 1


@inlined
def _emit_run(codes: Codes, start: int, end: int, script: int, keys: Ints, spans: Ints, count: int) -> int:
    """Where words take endings or no spaces part them, pairs of characters stand in for a dictionary."""
    if script == _HAN:
        for at in range(start, end):
            count = _emit(codes, at, at + 1, keys, spans, count)
    elif script != _UNSPACED or end - start <= 2:
        count = _emit(codes, start, end, keys, spans, count)
    if script == _HANGUL and end - start > 1:
        count = _emit(codes, start, start + 1, keys, spans, count)
    if script == _HAN or (_HANGUL <= script <= _UNSPACED and end - start > 2):
        for at in range(start, end - 1):
            count = _emit(codes, at, at + 2, keys, spans, count)
    return count


@kernel
def _split(codes: Codes, sizes: Ints, whole: Mask, scripts: Scripts) -> tuple[bool, Ints, Ints, Ints, Floats]:
    """First comes whether it met a character that `scripts` lacks, in which case the rest is of no use."""
    most = 2 * len(codes) + len(sizes)
    keys, spans = np.empty(most, np.int64), np.empty((most, 2), np.int64)
    bounds, lengths = np.empty(len(sizes) + 1, np.int64), np.empty(len(sizes))
    unseen, count, at, bounds[0] = False, 0, 0, 0
    for i in range(len(sizes)):
        end, lengths[i], after_space = at + sizes[i], 0.0, True
        if whole[i]:
            count, at, lengths[i] = _emit(codes, at, end, keys, spans, count), end, 1.0
        while at < end:
            start, script = at, scripts[codes[at]]
            unseen |= script == _UNSEEN
            at += 1
            if script <= _MARK:
                after_space |= script == _SPACE
                continue
            while at < end and script != _SIGN and scripts[codes[at]] in (script, np.uint16(_MARK)):
                at += 1
            count = _emit_run(codes, start, at, script, keys, spans, count)
            if script in (_HAN, _HIRAGANA, _KATAKANA, _UNSPACED):
                lengths[i] += (at - start) / 2
            elif after_space and not 0x30 <= codes[start] <= 0x39:  # a date and a time are not two words
                lengths[i] += 1
            after_space = False
        bounds[i + 1] = count
    return unseen, bounds, keys[:count], spans[:count], lengths


@kernel
def _expand(bounds: Ints, documents: Ints) -> tuple[Ints, Ints]:
    total = 0
    for document in documents:
        total += bounds[document + 1] - bounds[document]
    owners, tokens, n = np.empty(total, np.int64), np.empty(total, np.int64), 0
    for i in range(len(documents)):
        for token in range(bounds[documents[i]], bounds[documents[i] + 1]):
            owners[n], tokens[n], n = i, token, n + 1
    return owners, tokens
