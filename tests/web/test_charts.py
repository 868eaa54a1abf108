"""Quality and Model in a real browser, by keyboard and mouse."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from stream_nb.service import Service
from stream_nb.settings import Settings
from tests.support.commands import cli
from tests.web.test_dashboard import learn, ticks, traces


def report(page, tmp_path, events, config):
    data, settings, html = tmp_path / "data.jsonl", tmp_path / "config.toml", tmp_path / "report.html"
    data.write_text("\n".join(map(json.dumps, events)))
    settings.write_text(f"[model]\n{config}")
    result = cli("evaluate", data, "--config", settings, "--report", html, "--json").json
    page.goto(html.as_uri())
    return result


def layout(page, card):
    return page.locator(f"#{card} .js-plotly-plot").evaluate("chart => chart.layout")


def payments(count, seed=0):
    rng = np.random.default_rng(seed)
    return [
        {"features": {"amount": rng.normal(2.0 * bad), "hour": rng.normal()}, "label": "fraud" if bad else "ok"}
        for bad in (rng.random(count) < 0.2).tolist()
    ]


def test_forty_classes_are_picked_and_zoomed_by_keyboard_and_mouse(page, tmp_path):
    rng = np.random.default_rng(0)
    events = [
        {"features": {"x": rng.normal(100 * c, 2)}, "label": str(c)} for c in rng.integers(40, size=1200).tolist()
    ]
    report(page, tmp_path, events, "")
    expect(page.locator("#priors .choice > span:first-of-type")).to_have_text([str(c) for c in range(40)])

    page.get_by_label("Find a class").click()
    for key in ["Tab", "Tab", "Enter", "Shift+Tab", "Home", *["Space", "ArrowDown"] * 11]:  # clear, then pick
        page.keyboard.press(key)
    expect(ticks(page, "feature").filter(has_not_text=".").last).to_have_text("10")
    expect(page.locator("#feature path.box")).to_have_count(11)
    low, high = whole = layout(page, "feature")["xaxis"]["range"]
    assert (low, high) == pytest.approx((0, 1000), abs=15)
    own = [event["features"]["x"] for event in events if event["label"] == "10"]
    shown = page.locator("#feature tbody tr").last.locator("td").all_inner_texts()
    assert [float(text.replace(",", "")) for text in shown] == pytest.approx(
        [10, len(own), np.mean(own), np.std(own)], abs=0.01
    )

    for key in ["Tab"] * 3 + ["Enter"]:  # past "Clear picks" and the features
        page.keyboard.press(key)
    assert np.ptp(layout(page, "feature")["xaxis"]["range"]) == pytest.approx((high - low) / 2)
    for key in ["Tab"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    assert layout(page, "feature")["xaxis"]["range"] == whole

    page.get_by_role("button", name="Clear picks").click()
    page.get_by_title("39", exact=True).click()
    assert layout(page, "feature")["xaxis"]["range"] == pytest.approx([3900, 3900], abs=15)
    page.locator("#feature .xy2 .scatterlayer .point").last.hover(force=True)
    expect(page.locator("#feature .hovertext")).to_contain_text("upper whisker of 39")
    area = page.locator("#feature .nsewdrag").first.bounding_box()
    page.mouse.move(area["x"] + 50, area["y"] + 100)
    page.mouse.down()
    page.mouse.move(area["x"] + 200, area["y"] + 100, steps=3)
    page.mouse.up()
    page.wait_for_function(
        "() => { const [a, b] = document.querySelector('#feature .chart').layout.xaxis.range; return b - a < 4 }"
    )
    assert page.errors == []


def test_the_report_marks_the_decision_and_holds_in_the_dark_on_a_phone(page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    events = [e | {"label": f"{e['label']}, with a long name"} for e in payments(1500)]
    result = report(page, tmp_path, events, "adaptive = true\nmin_confidence = 0.8")
    expect(page.locator(".tile", has_text="Average precision")).to_contain_text(f"{result['average_precision']:.3f}")
    expect(page.locator(".tile", has_text="Coverage")).to_contain_text(f"{result['coverage']:.1%}")
    fraud, mark = result["classes"]["fraud, with a long name"], traces(page, "precision-recall")[1]
    assert mark["x"] + mark["y"] == pytest.approx([fraud["recall"], fraud["precision"]], abs=0.03)
    mark = traces(page, "coverage")[1]
    assert mark["x"] + mark["y"] == pytest.approx([result["coverage"], result["labelled_accuracy"]], abs=0.03)
    expect(page.locator("#trust")).to_contain_text("naive Bayes of 100 events")

    names, frame = page.locator("#confusion .xtick text"), page.locator("#confusion .chart").bounding_box()
    expect(names).to_have_text(["ok, wit…g name", "fraud, …g name", "no label"])
    for name in names.all():
        expect(name).to_be_visible()
        assert name.bounding_box()["x"] + name.bounding_box()["width"] <= frame["x"] + frame["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.emulate_media(color_scheme="dark")
    card = page.locator("#accuracy").evaluate("card => getComputedStyle(card).backgroundColor")
    expect(page.locator("#accuracy .main-svg").first).to_have_css("background-color", card)
    assert page.errors == []


def test_a_bulk_feed_is_plotted_by_events_beside_another_name(page, in_memory, serving):
    service = Service(Settings(name="old"), in_memory.connect)
    for seed in range(3):
        learn(service, payments(400, seed))
    with serving(service) as client:
        status = client.get("/status").json()
        recent = status["quality"]["recent"]
        status["comparison"] = [
            {"name": name, "records_apart": apart, "same_events": not apart, "recent": recent | {"accuracy": accuracy}}
            for name, apart, accuracy in [("old", 0, 0.5), ("<new>", 900, 0.75)]
        ]
        page.route("**/status", lambda route: route.fulfill(json=status))
        page.goto(str(client.base_url))
        [line] = traces(page, "accuracy")
        assert line["x"][-1] == 800
        assert np.diff([0, *line["x"]]) @ line["y"] / 800 == pytest.approx(status["quality"]["overall"]["accuracy"])
        expect(page.locator("#comparison tbody tr").first.locator("td")).to_have_text(["Accuracy", "50.0%", "75.0%"])
        expect(page.locator("#comparison .note")).to_contain_text("<new> (900 records apart)")
        assert page.errors == []
