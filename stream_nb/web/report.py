"""An evaluation as one HTML file that needs no server and no network, drawn by the dashboard's own scripts."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from stream_nb.data.batch import LabelledBatch
from stream_nb.errors import Refusal
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.settings import ModelSettings
from stream_nb.quality.evaluation import Evaluation
from stream_nb.web.assets import assets
from stream_nb.web.plots import Plots
from stream_nb.web.sample import Reservoir, Sample

MOST_CURVES, FEWEST_FEATURES = 4000, 10  # a curve is one feature in one class, and takes about 1 kB
_SCRIPTS = (
    "plotly.min.js", "dom.js", "charts.js", "series.js", "decision.js", "quality.js", "zoom.js", "feature.js",
    "experts.js", "model.js", "report.js",
)  # fmt: skip
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data:">
<title>stream-nb</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<header><h1 id="name"></h1><nav></nav></header>
<main><noscript>This report draws its charts with JavaScript.</noscript></main>
<script type="application/json" id="data">{data}</script>
{scripts}
</html>
"""


class HtmlReport:
    """Learns and samples the events on their way to an evaluation, so that the file is read only once."""

    def __init__(self, path: Path, source: Path, settings: ModelSettings) -> None:
        self._path, self._title = path, "Standard input" if str(source) == "-" else source.name
        self._model, self._reservoir = Pipeline(settings), Reservoir()

    def watch(self, batches: Iterable[LabelledBatch]) -> Iterator[LabelledBatch]:
        for batch in batches:
            self._model.learn(batch)
            self._reservoir.add(Sample.of(batch.features, batch.labels, self._model.settings))
            yield batch

    def write(self, evaluation: Evaluation) -> None:
        plots = Plots(self._model.classifier)
        overview = plots.overview()
        features = overview["features"]
        shown = features[: max(MOST_CURVES // max(len(overview["classes"]), 1), FEWEST_FEATURES)]
        data = {
            "title": self._title.encode(errors="replace").decode(),
            "evaluation": evaluation,
            "decision": self._model.classifier.decision.in_force(),
            "overview": overview | {"features": shown},
            "features": len(features),
            "plots": {each["name"]: plots.feature(each["name"], self._reservoir.sample) for each in shown},
        }
        try:
            self._path.write_bytes(_page(msgspec.json.encode(data).decode()).encode())
        except OSError as error:
            raise Refusal(f"cannot write {self._path}: {error.strerror}") from None


def _page(data: str) -> str:
    files = assets()
    scripts = [files[name].read_text("utf-8") for name in _SCRIPTS]
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    return _PAGE.format(
        hashes=" ".join(f"'sha256-{digest}'" for digest in digests),
        style=files["style.css"].read_text("utf-8"),
        data=data.replace("<", "\\u003c"),  # so that no label can close the script element
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )
