"""Naive Bayes itself: mergeable statistics, and the likelihoods that score from them. Knows nothing of Kafka."""
