"""river on any events: GaussianNB for numbers, and MultinomialNB for words and categories."""

import math

from river.feature_extraction import BagOfWords
from river.naive_bayes import GaussianNB, MultinomialNB


def model_for(sample):
    """The cheapest that can take events like these."""
    values = [value for features in sample for value in features.values()]
    if all(isinstance(value, float) and value == value for value in values):
        return GaussianNB()
    if all(features.keys() == {"text"} for features in sample):
        return Words()
    return Mixed() if any(isinstance(value, str) for value in values) else WithGaps()


def numbers_of(features):
    return {name: value for name, value in features.items() if type(value) is float and value == value}


class WithGaps(GaussianNB):
    def learn_one(self, x, y):
        super().learn_one(numbers_of(x), y)

    def predict_proba_one(self, x):
        return super().predict_proba_one(numbers_of(x))


class Words:
    """Quicker than a pipeline of the two."""

    def __init__(self):
        self.words, self.bag = MultinomialNB(), BagOfWords(on="text")

    def learn_one(self, x, y):
        self.words.learn_one(self.bag.transform_one(x), y)

    def predict_proba_one(self, x):
        return self.words.predict_proba_one(self.bag.transform_one(x))


class Mixed:
    def __init__(self):
        self.numbers, self.words, self.bag = GaussianNB(), MultinomialNB(), BagOfWords(on="text")

    def learn_one(self, x, y):
        self.numbers.learn_one(numbers_of(x), y)
        self.words.learn_one(self._words_of(x), y)

    def predict_proba_one(self, x):
        first = self.numbers.joint_log_likelihood(numbers_of(x))
        second = self.words.joint_log_likelihood(self._words_of(x))
        logs = {y: first[y] + second[y] - math.log(self.numbers.p_class(y)) for y in first}
        best = max(logs.values())
        total = sum(math.exp(log - best) for log in logs.values())
        return {y: math.exp(log - best) / total for y, log in logs.items()}

    def _words_of(self, x):
        categories = {(name, value): 1 for name, value in x.items() if type(value) is str and name != "text"}
        return categories | self.bag.transform_one(x) if "text" in x else categories
