"""Health, Try it, the themes and the API's page, in a real browser with real key presses."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from playwright.sync_api import expect

from stream_nb.service import Service
from stream_nb.settings import Settings
from tests.support.browsing import fast_forward_to, retype
from tests.support.data import blobs
from tests.support.in_memory import learn
from tests.support.peer import wait_until
from tests.support.relay import OFFSET_FETCH

TOKEN = "a-token-for-this-test"
FOCUS = """() => {
    const node = document.activeElement, style = getComputedStyle(node);
    return {name: node.ariaLabel || node.labels?.[0]?.textContent || node.textContent, outline: style.outlineStyle};
}"""


def tab_to(page, name):
    for _ in range(60):
        page.keyboard.press("Tab")
        focus = SimpleNamespace(**page.evaluate(FOCUS))
        assert focus.outline != "none", focus.name
        if focus.name == name:
            return
    raise AssertionError(f"Tab does not reach {name}")


def test_a_keyboard_alone_logs_in_and_tries_an_event_on_a_dark_phone(page, in_memory, start):
    service = Service(Settings(token=TOKEN), in_memory.connect)
    learn(
        service,
        [{"features": {"size": {"cm": i % 7 + i % 2}, "colour": "rb"[i % 2]}, "label": i % 2} for i in range(40)],
    )
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto(str(start(service).base_url))
    expect(page.get_by_label("needs its token")).to_be_focused()
    page.keyboard.type(f"{TOKEN}\n")
    assert page.locator("#trouble").is_hidden()
    expect(page.get_by_label("size.cm")).to_be_visible()
    expect(page.locator("#feature path.box")).to_have_count(2)
    expect(page.locator("#health .notice").last).to_have_text("No scorer is running, and nothing waits for one.")
    assert page.locator("main code").count() == 0  # no command could reach these topics in memory

    box = page.get_by_label("Features as JSON")
    tab_to(page, "Features as JSON")
    page.keyboard.type('{"size": {"cm": "3"}, "<b>colur": "r", "n": 12345678901234567891}')
    page.keyboard.press("Control+Enter")
    expect(page.locator("#unused li")).to_have_text(
        ["<b>colur The model has no such feature. Did you mean 'colour'?", "n The model has no such feature."]
    )
    expect(page.get_by_label("size.cm")).to_have_value("3")
    retype(page.get_by_label("size.cm"), "4.5")
    assert json.loads(box.input_value()) == {"size": {"cm": 4.5}, "<b>colur": "r", "n": 12345678901234567891}

    retype(box, '{"colour": 1e200}')
    tab_to(page, "Predict")
    page.keyboard.press("Enter")
    expect(page.locator("#event [role=alert]")).to_contain_text("must be finite")
    retype(page.get_by_label("colour", exact=True), "green\n")
    expect(page.locator("#unused")).to_contain_text("the answer is only the priors")
    retype(page.get_by_label("colour", exact=True), "b\n")
    expect(page.locator("#posteriors .note")).to_contain_text("1, says")
    expect(page.locator("#unused")).to_be_hidden()

    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    expect(page.locator("#event")).to_have_css("background-color", "rgb(26, 32, 41)")
    page.emulate_media(color_scheme="light")
    expect(page.locator("#event")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert page.errors == []


def test_health_says_what_is_wrong_with_commands_that_reach_this_model(page, bootstrap, name, peer, start):
    service = Service(Settings(name=name, bootstrap_servers=bootstrap, max_classes=5, partitions=1))
    page.clock.install()
    page.goto(str(start(service).base_url))
    expect(page.locator("#state")).to_have_text("No learner or scorer")
    expect(page.locator("#model")).to_contain_text("which set partitions, max_classes.")
    pasted = shlex.split(page.locator("#model code").last.inner_text())
    assert pasted == ["stream-nb", "feed", "FILE", "-b", bootstrap, "--name", name]

    bad = [{"features": {"x": 1e200}, "label": "a"}, {"features": {}, "label": "a", "weight": -1}]
    peer.send(f"{name}.labelled", [*blobs(30), *bad])
    service.learn(drain=True)
    peer.send(f"{name}.labelled", blobs(3))
    fast_forward_to(page, "No learner is running, and 3 records wait")
    expect(page.locator("#state")).to_have_text("1 warning")
    expect(page.locator("#health .warning code")).to_have_text(f"stream-nb learn -b {bootstrap} --name {name}")
    expect(page.locator("#dead-letters tbody tr")).to_have_count(2)

    page.route("**/status", lambda route: route.fulfill(json=route.fetch().json() | {"replaced_by": "shop-2"}))
    fast_forward_to(page, f"shop-2 was promoted in place of {name}")
    expect(page.locator("#health .notice code")).to_have_text(f"stream-nb score -b {bootstrap} --name shop-2")
    expect(page.locator("#health .notice")).to_contain_text("Add the --config of shop-2")
    assert page.errors == []


def test_a_stalled_broker_is_reported_within_ten_seconds_and_the_page_recovers(page, relay, service, start):
    client = start(service)
    page.clock.install(time="2027-03-01T09:00:00")
    page.clock.pause_at("2027-03-01T10:00:00")
    page.goto(str(client.base_url))
    expect(page.locator("#state")).to_have_text("No learner or scorer")
    page.wait_for_function("() => !polling")

    relay.hold(OFFSET_FETCH)
    asked = relay.seen[OFFSET_FETCH]
    with ThreadPoolExecutor(1) as pool:  # the server keeps a status for a second, so ask until it turns to the broker
        pool.submit(wait_until, lambda: client.get("/status") and relay.seen[OFFSET_FETCH] > asked)
        wait_until(lambda: relay.seen[OFFSET_FETCH] > asked)
        page.clock.run_for(9_000)
        expect(page.locator("#state")).to_have_text("Stale since 10:00:00")
        expect(page.locator("#trouble")).to_contain_text("Not updating since 2027-03-01 10:00:00")
        relay.mend()
    fast_forward_to(page, "Not updating", present=False)


def test_the_api_page_has_every_route_and_record_and_needs_no_token(page, in_memory, start):
    client = start(Service(Settings(token=TOKEN), in_memory.connect))
    document = client.get("/openapi.json", headers={"Authorization": f"Bearer {TOKEN}"}).json()
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(url := str(client.base_url))
    page.get_by_role("link", name="API's documentation").click()
    expect(page.locator("#routes h3")).to_contain_text(list(document["paths"]))
    expect(page.locator("#records h3")).to_have_text(sorted(document["components"]["schemas"]))
    assert page.evaluate("[...document.links].every(a => !a.hash || document.getElementById(a.hash.slice(1)))")

    expect(example := page.locator("pre", has_text="/events")).to_contain_text(url)
    _, address, _, header, _, body = shlex.split(example.inner_text().replace("$STREAM_NB_TOKEN", TOKEN))
    assert client.post(address, content=body, headers=dict([header.split(": ")])).json()["labelled"] == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.errors == []
    assert all(each.startswith(url) for each in page.urls)
