"""Using the dashboard as a person does."""

from tests.support.peer import wait_until


def retype(box, text):
    """With real key presses. Playwright's `fill` sends none, so it passes a box that swallows them."""
    box.press("ControlOrMeta+a")
    box.press_sequentially(text)


def fast_forward_to(page, text, present=True):
    """Needs `page.clock.install()`."""

    def shown():
        page.wait_for_function("() => !polling")
        page.clock.fast_forward(15_000)
        page.wait_for_function("() => !polling && modelDueAt < Infinity")
        return (text in page.locator("main").inner_text()) == present

    wait_until(shown)
