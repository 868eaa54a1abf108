"""The dashboard and the report, in a real browser; and the numbers that they draw."""

import json
from contextlib import closing
from statistics import NormalDist

import numpy as np
import pytest
from playwright.sync_api import expect

from stream_nb import NaiveBayes
from stream_nb.data.batch import Batch
from stream_nb.data.records import Messages
from stream_nb.service import Service
from stream_nb.service.names.notes import Promotion, topics_of
from stream_nb.service.sending.feeder import Feeder
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from stream_nb.web.plots import Plots
from stream_nb.web.sample import RESERVOIR_EVENTS, Reservoir, Sample
from tests.support.browsing import fast_forward_to, retype
from tests.support.commands import cli
from tests.support.data import blobs
from tests.support.in_memory import put
from tests.support.peer import as_bytes

IMAGE = "<img src=x onerror=alert(1)>"
BOLD = "<b>&lt;</b>"  # Plotly's own markup, short enough to be shown whole
CLOSING = "</script><!--<script>"
LABELS = {"c0": IMAGE, "c1": BOLD, "c2": "constructor"}
NUMBER = "<i>x</i> & #?/"
TOKEN = "a-token-for-this-test"


def awkward(count, seed=0):
    return [
        {
            "label": LABELS[event["label"]],
            "features": {
                NUMBER: event["features"]["f0"],
                "__proto__": CLOSING if event["label"] == "c0" else "plain",
                "words": [f"<u>{event['label']}</u>", "the"],
            },
        }
        for event in blobs(count, seed)
    ]


def learn(service, events):
    with closing(service.connect()) as transport:
        create_topics(transport, service.settings)
        messages = Messages.of([(None, as_bytes(event)) for event in events])
        list(Feeder(transport, service.settings.labelled_topic).send(messages))
    service.learn(drain=True)


def traces(page, card):
    chart = page.locator(f"#{card} .js-plotly-plot")
    expect(chart).to_be_visible()
    return chart.evaluate("chart => chart.data")


def ticks(page, card):
    return page.locator(f"#{card} .ytick text, #{card} .y2tick text")


def check_charts(page):
    """Those that the dashboard and the report share, for `awkward` events. Returns the confusion matrix's total."""
    assert 0.4 < np.mean(traces(page, "accuracy")[0]["y"]) <= 1
    assert max(traces(page, "log-loss")[0]["y"]) > 0
    assert max(traces(page, "reliability")[1]["x"]) > 0.9
    expect(page.locator("#classes td", has_text=IMAGE)).to_be_visible()
    expect(ticks(page, "confusion").filter(has_text=BOLD)).to_have_text(BOLD)
    expect(page.locator("#priors .choice")).to_have_count(3)

    page.get_by_title("__proto__").click()
    expect(page.locator("#feature tr", has_text=CLOSING)).to_contain_text("%")
    page.get_by_title("words").click()
    expect(page.locator("#feature table", has_text=IMAGE)).to_contain_text("<u>c0</u>")
    page.get_by_title(NUMBER).click()
    expect(page.locator("#feature h3")).to_have_text(f"{NUMBER}gaussian")
    expect(page.locator("#feature path.box")).to_have_count(3)
    assert sorted(trace.get("type", "curve") for trace in traces(page, "feature")) == sorted(
        ["bar", "box", "curve", "scatter"] * 3
    )
    page.get_by_title("constructor").click()
    expect(page.locator("#feature path.box")).to_have_count(2)

    assert page.locator("main :is(img, b, u, script)").count() == 0
    return sum(int(count.replace(",", "")) for row in traces(page, "confusion")[0]["text"] for count in row)


def test_the_dashboard_follows_a_service_from_nothing_and_keeps_markup_as_text(page, service, serving):
    with serving(service) as client:
        page.clock.install()
        page.goto(url := str(client.base_url))
        expect(page.locator("#model")).to_contain_text("There is no model yet")
        expect(page.locator("#quality")).to_contain_text("Nothing is graded yet")

        learn(service, awkward(300))
        learn(service, [{"features": {IMAGE: 1e200}, "label": "a"}, *awkward(300, seed=1)])
        fast_forward_to(page, "version 601")
        expect(page.locator("#dead-letters td").first).to_contain_text(IMAGE)
        page.get_by_label("Events to judge by").select_option("overall")
        assert check_charts(page) == 300
        assert len(traces(page, "rates")[0]["y"]) >= 2

        features = {NUMBER: 1.2, "words": ["<u>c1</u>"]}
        retype(page.get_by_label("Features as JSON"), json.dumps(features))
        page.get_by_role("button", name="Predict").click()
        posteriors = service.published().model.predict_proba_one(features)
        assert traces(page, "posteriors")[0]["x"] == pytest.approx(sorted(posteriors.values(), reverse=True))
        first, second = traces(page, "posteriors")[0]["x"][:2]
        assert sum(traces(page, "evidence")[0]["x"]) == pytest.approx(np.log(first / second))
        expect(ticks(page, "evidence")).to_have_text(["words: <u>c1</u>", NUMBER, "(prior)"])

        retype(page.get_by_label("Features as JSON"), "{oops")
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("#event [role=alert]")).to_contain_text("not JSON")
        page.get_by_role("button", name="Use a recent event").click()
        expect(ticks(page, "evidence").filter(has_text="__proto__")).to_be_visible()

        page.set_viewport_size({"width": 360, "height": 700})
        page.wait_for_function("() => document.querySelector('#accuracy svg').clientWidth < 360")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.errors == []
        assert all(each.startswith(url) for each in page.urls)
    fast_forward_to(page, "Not updating")


def test_a_large_model_behind_a_token_is_fetched_a_feature_at_a_time_and_only_while_seen(page, in_memory, serving):
    service = Service(Settings(token=TOKEN), in_memory.connect)
    learn(service, blobs(200, width=1000, classes=100))
    with serving(service) as client:
        assert client.get("/dashboard/example").status_code == 401
        page.goto(str(client.base_url))
        retype(page.get_by_label("needs its token"), "wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#refused")).to_be_visible()
        retype(page.get_by_label("needs its token"), TOKEN)
        page.keyboard.press("Enter")

        expect(page.locator("#feature path.box")).to_have_count(8)
        expect(page.locator("#features .choice")).to_have_count(100)
        retype(page.get_by_label("Find a feature"), "f999")
        page.get_by_title("f999").click()
        expect(page.locator("#feature h3")).to_have_text("f999gaussian")
        assert sum("dashboard/feature" in each for each in page.urls) == 2

        page.wait_for_function("() => !polling")
        asked = """hidden => {
            let asked = 0;
            window.fetch = () => (asked++, new Promise(() => {}));
            Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
            polling = false;
            document.dispatchEvent(new Event("visibilitychange"));
            return asked;
        }"""
        assert [page.evaluate(asked, hidden) for hidden in (True, False)] == [0, 1]


def test_a_promoted_name_has_a_page_that_offers_no_skipped_event(in_memory, start):
    skips = [{"where": {"plan": "business"}}, {"partition": 0, "from_offset": 0, "to_offset": 39}]
    new = Service(Settings(name="v2", skip=skips), in_memory.connect)
    put(new, [{"features": {"plan": plan}, "label": "a"} for plan in ["old", "business", "plus"] for _ in range(40)])
    new.learn(drain=True)
    topics = topics_of(in_memory.settings)
    taken = {kind: topics[kind] for kind in ("unlabelled", "predictions")}
    client = start(new.after(Promotion("v2", "stream-nb.scorers", "v2.joiners", taken)))
    assert client.get("/dashboard/server").json() == {"name": "v2", "broker": None, "settings": ["skip"]}
    assert [client.get("/dashboard/example").json()["features"] for _ in range(10)] == [{"plan": "plus"}] * 10


def test_the_report_is_one_file_with_the_same_charts(page, tmp_path):
    data, report = tmp_path / "<b>.jsonl", tmp_path / "report.html"
    data.write_text("\n".join(map(json.dumps, awkward(300))))
    result = cli("evaluate", data, "--folds", 3, "--report", report, "--json").json
    page.goto(report.as_uri())
    expect(page.locator("h1")).to_have_text("<b>.jsonl")
    expect(page.locator(".tile").first).to_contain_text(f"{result['accuracy']:.1%}")
    assert check_charts(page) == 300
    [line] = traces(page, "accuracy")
    assert np.diff([0, *line["x"]]) @ line["y"] / 300 == pytest.approx(result["accuracy"])
    assert page.errors == []
    assert page.urls == [report.as_uri()]


@pytest.mark.parametrize(("name", "why"), [("a.csv", "its own data"), ("no/r.html", "no folder"), ("", "cannot write")])
def test_a_report_that_cannot_be_written_is_refused(tmp_path, name, why):
    (data := tmp_path / "a.csv").write_text(text := "x,label\n1,a\n2,b\n")
    assert why in cli("evaluate", data, "--report", tmp_path / name).failure
    assert data.read_text() == text


def plotted(values, labels, **settings):
    model, rows = NaiveBayes(**settings), [{"x": float(value)} for value in values]
    model.learn_many(rows, labels)
    plots = Plots(model.pipeline.classifier)
    return plots.overview(), plots.feature("x", Sample(Batch.of(rows).numbers, labels))["numbers"]


def test_curves_histograms_and_boxes_agree_with_the_data():
    a, b = np.random.default_rng(0).normal([[0], [4]], [[1], [2]], (2, 500))
    overview, numbers = plotted([*a, *b], ["a"] * 500 + ["b"] * 500)
    assert overview["features"][0]["separation"] == pytest.approx(np.var([a.mean(), b.mean()]) / np.var([a, b]))
    drawn = numbers["classes"]["b"]
    grid, edges = (
        np.linspace(*drawn["reach"], len(drawn["curve"])),
        np.linspace(*drawn["span"], len(drawn["histogram"]) + 1),
    )
    assert (drawn["mean"], drawn["deviation"]) == pytest.approx((b.mean(), b.std()))
    assert drawn["curve"] == pytest.approx(list(map(NormalDist(b.mean(), b.std()).pdf, grid)), abs=1e-4)
    assert np.diff(edges) * drawn["histogram"] * 500 == pytest.approx(np.histogram(b, edges)[0], abs=0.1)
    assert drawn["box"][1:4] == pytest.approx(np.percentile(b, [25, 50, 75]))


@pytest.mark.parametrize("numeric", ["gaussian", "kernel", "binned"])
@pytest.mark.parametrize(
    "values", [[0, 0, 0, 0], [1e100, -1e100, 0, 1], [1e15, 1e15 + 1, 1e15, 1e15], [1e-320, 0, 0, 0]]
)
def test_extreme_numbers_can_be_drawn(values, numeric):
    overview, numbers = plotted(values, ["a", "a", "b", "b"], numeric=numeric)
    json.dumps([overview, numbers], allow_nan=False)
    assert all(np.diff(np.linspace(*drawn["span"], 41)).min() > 0 for drawn in numbers["classes"].values())


def test_a_file_sorted_by_class_is_sampled_evenly():
    reservoir = Reservoir()
    for value, label in enumerate("aaab"):
        reservoir.add(Sample(Batch.dense(["x"], np.full((3000, 1), float(value))).numbers, [label] * 3000))
    a, b = map(reservoir.sample.by_class("x").get, "ab")
    assert (len(a) + len(b), set(a), set(b)) == (RESERVOIR_EVENTS, {0, 1, 2}, {3})
    assert len(b) == pytest.approx(RESERVOIR_EVENTS / 4, rel=0.15)
