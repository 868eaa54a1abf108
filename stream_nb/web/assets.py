"""The files that the pages are made of: our own, and the script that the plotly package ships."""

from importlib.metadata import distribution
from pathlib import Path

STATIC = Path(__file__).with_name("static")


def assets() -> dict[str, Path]:
    plotly = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    return {path.name: path for path in (plotly, *STATIC.iterdir())}
