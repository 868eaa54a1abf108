"""Symbols as 64-bit hashes: a whole value for a category, and its words for a text."""

import unicodedata
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from stream_nb.data.arrays import Floats, Ints, Mask, compiled, inlined
from stream_nb.data.names import Coded
from stream_nb.data.pair_table import Buckets, PairTable, insert
from stream_nb.data.strings import FRACTION, MAY_BE_PERSONAL, SHAPE, WHOLE, normalised, numeral, personal_spans
from stream_nb.data.terms import Terms, character_runs, word_runs
from stream_nb.data.values import MAX_MAGNITUDE, Symbol, label_text

_FEW_SYMBOLS, _FEW_CHARACTERS = 64, 1000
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


class Tokens(NamedTuple):
    """Document i has the tokens from `bounds[i]` up to `bounds[i + 1]`."""

    bounds: Ints
    keys: Ints
    spans: Ints  # (tokens, 2): where each one is in `text`
    text: str
    sizes: Ints  # the lengths of the strings that were joined to make `text`
    lengths: Floats  # each document's length, in words as a reader would count them
    repeats: Floats | None = None  # how often each token occurs in its document, if duplicates were removed

    def spell(self, tokens: Ints) -> list[str | None]:
        """The text of each token, or None if it is all or part of a personal detail."""
        text, spans = self.text, self.spans[tokens]
        spellings: list[str | None] = [text[start : min(end, start + SPELLED_LENGTH)] for start, end in spans.tolist()]
        if len(self.sizes) <= _FEW_SYMBOLS and not MAY_BE_PERSONAL.search(text):
            return spellings
        ends = self.sizes.cumsum()
        strings = np.unique(ends.searchsorted(spans[:, 1]))
        personal = [
            (start + first, start + last)
            for start, end in zip((ends - self.sizes)[strings].tolist(), ends[strings].tolist(), strict=True)
            for first, last in personal_spans(text[start:end])
        ]
        if personal:
            firsts, lasts = np.array(personal).T
            overlaps = firsts.searchsorted(spans[:, 1]) > lasts.searchsorted(spans[:, 0], "right")
            for i in overlaps.nonzero()[0].tolist():
                spellings[i] = None
        return spellings


class Documents:
    """The symbols of a batch. Each property is computed once, when first used."""

    def __init__(self, values: Sequence[Symbol]) -> None:
        self.values = values
        types = set(map(type, values))
        self.has_lists = list in types
        self._strings = cast("Sequence[str]", values)
        if not types <= {str}:
            self._strings = ["" if isinstance(value, list) else label_text(value) for value in values]
        # Which values are lists of tokens.
        self.listed: Mask = np.zeros(len(values), bool)
        if self.has_lists:
            self.listed[:] = [isinstance(value, list) for value in values]

    @classmethod
    def of(cls, symbols: Sequence[Symbol]) -> tuple[Documents, Floats]:
        """The documents, and each symbol's position in them. In a large batch, equal symbols share one document."""
        if len(symbols) > _FEW_SYMBOLS:
            with suppress(TypeError):  # there is a list among them
                coded = Coded.of(cast(Sequence[str], symbols))
                return cls(coded.distinct), coded.codes.astype(np.float64)
        return cls(symbols), np.arange(float(len(symbols)))

    @cached_property
    def sizes(self) -> Ints:
        """Roughly how many tokens each document has."""
        lengths = self._joined[1] // 3 + 1
        lengths[self.listed] = [len(value) for value in self.values if isinstance(value, list)] if self.has_lists else 0
        return lengths

    @cached_property
    def shapes(self) -> Ints:
        """The group of SHAPE that each document matches, or 0."""
        are_short = len(self._strings) <= _FEW_SYMBOLS and len(self._joined[0]) <= _FEW_CHARACTERS
        return np.fromiter(map(_remembered_shape if are_short else _shape, self._strings), np.int64, len(self.values))

    @cached_property
    def has_numerals(self) -> bool:
        return not {FRACTION, WHOLE}.isdisjoint(self.shapes.tolist())

    @cached_property
    def numerals(self) -> Floats:
        """The number that each document spells, or NaN."""
        numbers, at = np.full(len(self.values), np.nan), np.isin(self.shapes, (FRACTION, WHOLE)).nonzero()[0]
        numbers[at] = [numeral(self._strings[i]) for i in at.tolist()]
        return np.where(np.abs(numbers) <= MAX_MAGNITUDE, numbers, np.nan)

    @cached_property
    def categories(self) -> Tokens:
        return _tokenise(*self._joined, ~np.zeros(len(self.values), bool))

    @cached_property
    def words(self) -> Tokens:
        """A string is normalised (NFKC), case-folded and split. A list's tokens are taken as they are.

        >>> words = Documents(["VPN이 안돼요!", "東京タワー"]).words
        >>> words.spell(np.arange(len(words.keys)))
        ['vpn', '이', '안돼요', '안', '안돼', '돼요', '!', '東', '京', '東京', 'タワー', 'タワ', 'ワー']
        """
        if not self.has_lists:
            text, sizes = self._joined
            return _tokenise(*((text.lower(), sizes) if text.isascii() else _joined(self._folded)), self.listed)
        folded = self._folded
        pieces = [value if isinstance(value, list) else [text] for value, text in zip(self.values, folded, strict=True)]
        counts = np.fromiter(map(len, pieces), np.int64)
        tokens = _tokenise(*_joined([*chain.from_iterable(pieces)]), np.repeat(self.listed, counts))
        firsts = np.append(0, np.cumsum(counts))
        lengths = np.diff(np.append(0, np.cumsum(tokens.lengths))[firsts])
        return tokens._replace(bounds=tokens.bounds[firsts], lengths=lengths)

    @cached_property
    def distinct_words(self) -> Tokens:
        """Each word of a document once, with its number of `repeats`."""
        words = self.words
        seen = PairTable(0)
        seen.reserve(len(words.keys))
        bounds, kept, repeats = _first_occurrences(seen.buckets, seen.pairs, words.bounds, words.keys)
        return words._replace(bounds=bounds, keys=words.keys[kept], spans=words.spans[kept], repeats=repeats)

    @cached_property
    def word_set(self) -> Terms:
        return word_runs(self.words.bounds, self.words.keys, 1)

    @cached_property
    def word_pairs(self) -> Terms:
        return word_runs(self.words.bounds, self.words.keys, 2)

    @cached_property
    def character_runs(self) -> Terms:
        """A list of tokens has none."""
        return character_runs(self._folded)

    @cached_property
    def _joined(self) -> tuple[str, Ints]:
        return _joined(self._strings)

    @cached_property
    def _folded(self) -> list[str]:
        strings = self._strings if all(map(str.isascii, self._strings)) else map(normalised, self._strings)
        return list(map(str.casefold, strings))


def _shape(text: str) -> int:
    return found.lastindex or 0 if (found := SHAPE.fullmatch(text)) else 0


_remembered_shape = lru_cache(4096)(_shape)  # row by row, the same categories come again and again


def _joined(pieces: Sequence[str]) -> tuple[str, Ints]:
    return "".join(pieces), np.fromiter(map(len, pieces), np.int64, len(pieces))


def _tokenise(text: str, sizes: Ints, whole: Mask) -> Tokens:
    codes = np.frombuffer(encoded := text.encode("utf-32-le", "replace"), np.uint32)
    most = 2 * len(codes) + len(sizes)
    bounds, lengths = np.zeros(len(sizes) + 1, np.int64), np.empty(len(sizes))
    keys, spans = np.empty(most, np.int64), np.empty((most, 2), np.int64)
    while (count := _split(codes, sizes, whole, _scripts, bounds, keys, spans, lengths)) < 0:
        for code in np.unique(codes[_scripts[codes] == _UNSEEN]).tolist():
            _scripts[code] = _script(chr(code))
    text = text if text.isascii() else encoded.decode("utf-32-le")  # without lone surrogates
    return Tokens(bounds, keys[:count], spans[:count], text, sizes, lengths)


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
    """Append one token. Its hash is part of the model format: with another hash, no saved count would be found."""
    state = np.uint64(0xCBF29CE484222325)
    for at in range(start, end):
        state = (state ^ np.uint64(codes[np.uint64(at)])) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    keys[count], spans[count, 0], spans[count, 1] = np.int64(state * np.uint64(0xD6E8FEB86659FD93)), start, end
    return count + 1


@inlined
def _emit_run(codes: Codes, start: int, end: int, script: int, keys: Ints, spans: Ints, count: int) -> int:
    """Append the tokens of a run of one script. Scripts with word endings or no spaces also give character pairs."""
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


@compiled
def _split(
    codes: Codes, sizes: Ints, whole: Mask, scripts: Scripts, bounds: Ints, keys: Ints, spans: Ints, lengths: Floats
) -> int:
    """The number of tokens, or -1 if it met a character that `scripts` lacks."""
    unseen, count, at = False, 0, 0
    for code in codes:  # check before splitting, because another thread may be filling in `scripts`
        unseen |= scripts[code] == _UNSEEN
    if unseen:
        return -1
    for i in range(len(sizes)):
        end, lengths[i], after_space = at + sizes[i], 0.0, True
        if whole[i]:
            count, at, lengths[i] = _emit(codes, at, end, keys, spans, count), end, 1.0
        while at < end:
            start, script = at, scripts[codes[at]]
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
    return count


@compiled
def _first_occurrences(buckets: Buckets, pairs: Ints, bounds: Ints, keys: Ints) -> tuple[Ints, Ints, Floats]:
    """Of each document's distinct keys: their bounds, their first positions, and how often each occurs."""
    new_bounds, kept, repeats, size = np.zeros(len(bounds), np.int64), np.empty_like(keys), np.zeros(len(keys)), 0
    for i in range(len(bounds) - 1):
        for at in range(bounds[i], bounds[i + 1]):
            row, size = insert(buckets, pairs, size, i, keys[at])
            kept[row], repeats[row] = kept[row] if repeats[row] else at, repeats[row] + 1
        new_bounds[i + 1] = size
    return new_bounds, kept[:size], repeats[:size]
