"""Which of a text's terms are only pieces of Korean words. They give evidence, but a reader expects whole words."""

import re

import numpy as np

from stream_nb.data.arrays import Floats, Ints, Mask
from stream_nb.data.text import Documents
from stream_nb.model.stats.counts import Counts

_HANGUL = re.compile("[\u1100-\u11ff\uac00-\ud7a3]+")
_LEAST_ALONE = 0.25  # the share of its occurrences in which a word stands by itself


def are_fragments(words: Counts, feature: int, terms: Ints, weights: Floats) -> Mask:
    """`terms` are spelled. What is left of a term's weight, without the longer words that gave it, stood alone."""
    texts = [words.spellings[term] or "" for term in terms.tolist()]
    lengths = np.array([len(text) if _HANGUL.fullmatch(text) else 0 for text in texts], np.int64)
    alone = np.zeros(words.vocabulary.size)
    alone[terms] = weights
    for longer in (np.flatnonzero(lengths > 2), np.flatnonzero(lengths == 2)):
        if len(longer):
            tokens = Documents([texts[i] for i in longer.tolist()]).words
            owners = terms[longer].repeat(np.diff(tokens.bounds))
            pieces = words.terms(np.full(len(owners), feature), tokens.keys)
            # A word that lacks one of its pieces came in a list of tokens, and was never split.
            split = (pieces != owners) & ~np.isin(owners, owners[pieces < 0])
            np.subtract.at(alone, pieces[split], np.maximum(alone[owners[split]], 0))
    fragments: Mask = (lengths > 0) & (lengths <= 2) & (alone[terms] < _LEAST_ALONE * weights)
    return fragments
