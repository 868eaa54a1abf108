"""The model on files, without Kafka: evaluate it, fit it, keep it and predict from it."""
