"""A subscriber: prints each committed prediction, and marks those that deserve a second look."""

from stream_nb.service import Service
from stream_nb.settings import Settings

if __name__ == "__main__":
    for prediction in Service(Settings.load()).predictions(from_beginning=True):
        confidence = max(prediction.posteriors.values())
        print(
            prediction.id, prediction.label, f"{confidence:.3f}", "unsure" if confidence < 0.9 else "sure", flush=True
        )
