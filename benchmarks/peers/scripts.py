"""What a user would write in place of the file commands: scripts.py COMMAND FILE MODEL_FILE."""

import pickle
import sys
from pathlib import Path


def read(file):
    import pandas as pd

    if file.endswith(".parquet"):
        import polars as pl  # pandas would need pyarrow

        table = pl.read_parquet(file)
        return pd.DataFrame({column.name: column.to_numpy() for column in table})
    return pd.read_csv(file) if file.endswith(".csv") else pd.read_json(file, lines=True)


def fit(file, model_file):
    from sklearn.naive_bayes import GaussianNB

    table = read(file)
    Path(model_file).write_bytes(pickle.dumps(GaussianNB().fit(table.drop(columns="label"), table["label"])))


def predict(file, model_file):
    import pandas as pd

    model = pickle.loads(Path(model_file).read_bytes())
    posteriors = pd.DataFrame(model.predict_proba(read(file).drop(columns="label")), columns=model.classes_)
    posteriors.assign(label=posteriors.idxmax(axis=1)).to_json(sys.stdout, orient="records", lines=True)


def evaluate(file, _):
    from river import evaluate, metrics, naive_bayes, stream

    with Path(file).open() as lines:
        numbers = dict.fromkeys(next(lines).strip().split(",")[:-1], float)
    events = stream.iter_csv(file, target="label", converters=numbers)
    print(evaluate.progressive_val_score(events, naive_bayes.GaussianNB(), metrics.Accuracy() + metrics.CrossEntropy()))


if __name__ == "__main__":
    {"fit": fit, "predict": predict, "evaluate": evaluate}[sys.argv[1]](*sys.argv[2:])
