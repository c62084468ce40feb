import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

MARKUP = "</script><img src=x onerror=alert(1)><!--"
PROTOCOL = f"""
NAME = {MARKUP!r}

def parties(laps=3, label=""):
    async def a(me):
        with me.phase(NAME.replace("/", "")):
            for _ in range(laps):
                await me.send("b", bytes(1_000_000 // laps**2))
                await me.recv("b")
        return NAME

    async def b(me):
        for _ in range(laps):
            await me.recv(NAME)
            await me.send(NAME, 0)

    return {{NAME: a, "b": b}}
"""
PICTURE = "canvas => canvas.toDataURL()"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def report(browser, cli, tmp_path):
    """Runs a command and opens its report offline. Any error or request fails the test."""
    page, trouble = browser.new_page(offline=True), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda sent: sent.url.endswith("report.html") or trouble.append(sent))

    def show(command, *options):
        (file := tmp_path / "protocol.py").write_text(PROTOCOL)
        assert cli(command, file, "--compute", "none", "--out", tmp_path, *options).status == 0
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield show
    page.close()
    assert not trouble


def test_names_stay_text_and_the_timeline_answers_the_mouse(report):
    page = report("run", "--net", "wan")
    assert page.locator("dd").first.inner_text() == MARKUP
    assert page.locator(".matrix th").nth(1).inner_text() == MARKUP
    assert page.locator("img").count() == 0
    assert page.locator("figure svg").count() == 2
    canvas = page.locator("canvas")
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    page.mouse.move(box["x"] + box["width"] - 3, box["y"] + 96)  # where the last answer arrives
    assert page.locator("#tip").inner_text().startswith(f"b → {MARKUP}: 8 B")
    whole = canvas.evaluate(PICTURE)
    page.mouse.down()
    page.mouse.move(box["x"] + 600, box["y"] + 96)
    page.mouse.up()
    assert canvas.evaluate(PICTURE) != whole
    page.get_by_text("whole run").click()
    assert canvas.evaluate(PICTURE) == whole


def test_a_sweep_shows_its_crossover_and_each_variant(report):
    page = report("sweep", "--vary", "laps=1,10", "--wire", "ideal")
    # 0.9 MB more at 3 Gbit/s takes 2.4 ms, and so do 18 more latencies of 133 µs.
    expected = "Crossover: laps=10 is fastest at low latency, laps=1 above about 130 µs."
    assert page.locator("figcaption").first.inner_text() == expected
    assert page.locator(".tiles:visible b").nth(2).inner_text() == "2"
    page.get_by_label("run", exact=True).select_option("laps=10")
    assert page.locator(".tiles:visible b").nth(2).inner_text() == "20"
