"""A reader's tasks, in real browsers, on a page that was taken out of its folder."""

import base64
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from shufflecheck.reporting import write_report
from shufflecheck_reports.schema import Math, Section, Table

WIDE = r"\max\left(" + ", ".join([r"\frac{9(5 - 3\beta)(\Theta + 1)}{1 - \beta}"] * 4) + r"\right)"
TALL = r"\frac{" + " + ".join([r"\sigma^2 L^2 M W"] * 7) + r"}{\left(\frac{1}{\frac{1}{n}}\right)}"
LAYOUT = """async (page) => {
    const document = page.document, width = document.documentElement.clientWidth;
    const first = [...document.querySelectorAll('.overview > .line')].pop().getBoundingClientRect().bottom;
    document.querySelectorAll('details').forEach(fold => fold.open = true);
    document.body.getBoundingClientRect();
    await document.fonts.ready;
    const right = element => element.getBoundingClientRect().right;
    const sticksOut = element => right(element) > Math.min(width, right(element.closest('.formula, .table, main'))) + 1;
    const brackets = [...document.querySelectorAll('#hard-cases ~ .math mo')].filter(mo => mo.textContent == ')');
    page.scrollTo(0, document.documentElement.scrollHeight / 2);
    const bar = document.querySelector('.bar a').getBoundingClientRect();
    return {
        overviewEnds: first,
        pageOverflows: document.documentElement.scrollWidth > width,
        cutOff: [...document.querySelectorAll('math, td, pre, img')].filter(sticksOut).map(e => e.textContent),
        tallestBracket: Math.max(...brackets.map(mo => mo.getBoundingClientRect().height)),
        fontLoaded: [...document.fonts].every(font => font.status == 'loaded'),
        barInReach: bar.top >= 0 && bar.bottom < 60,
    };
}"""
both_widths = pytest.mark.parametrize("width", [390, 1280])


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        pytest.skip(f"no {names[0]} on PATH")
    return found


@pytest.fixture(scope="module")
def mailed(verified, tmp_path_factory):
    table = Table(columns=[f"column {k}" for k in range(8)], rows=[[-1.234567e-100] * 8])
    hard = Section(title="Hard cases", blocks=[Math(latex=WIDE), Math(latex=TALL, label="a label"), table])
    page = write_report(verified.results.model_copy(update={"sections": [hard]}), tmp_path_factory.mktemp("site"))
    return Path(shutil.copy(page, tmp_path_factory.mktemp("mail")))


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium-browser", "google-chrome"))


@pytest.fixture
def page(chromium, mailed):
    page = chromium.new_page(viewport={"width": 1280, "height": 720})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(mailed.as_uri())
    yield page
    page.close()
    assert all(url.startswith(("data:", mailed.as_uri())) for url in requests)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = str(tmp_path_factory.mktemp("firefox") / "log")
    browser = Marionette(bin=program("firefox-esr", "firefox"), headless=True, port=port, gecko_log=log)
    browser.start_session()
    yield browser
    browser.quit(in_app=False)


def assert_readable(layout, width):
    assert layout["cutOff"] == [] and not layout["pageOverflows"]
    assert layout["fontLoaded"] and layout["tallestBracket"] > 28 and layout["barInReach"]
    assert width < 1000 or layout["overviewEnds"] < 720


@both_widths
def test_the_layout_in_chromium(page, width):
    page.set_viewport_size({"width": width, "height": 720})
    assert_readable(page.evaluate(f"({LAYOUT})(window)"), width)


@both_widths
def test_the_layout_in_firefox(firefox, mailed, width):
    # Its window cannot be as narrow as a telephone, and a frame can.
    script = f"""
        const [html, width, done] = arguments, frame = document.createElement('iframe');
        Object.assign(frame, {{srcdoc: html, width, height: 720}});
        frame.onload = () => ({LAYOUT})(frame.contentWindow).then(done);
        document.body.replaceChildren(frame);"""
    assert_readable(firefox.execute_async_script(script, [mailed.read_text(encoding="utf-8"), width]), width)


def test_the_first_screen_gives_each_theorem_one_verdict_and_one_number(page, verified):
    lines = page.locator(".overview > .line:not(.head)").all()
    assert [line.locator(".badge").all_inner_texts() for line in lines] == [["proved"], ["refuted"], ["proved"]]
    assert [line.locator(".gauge").count() for line in lines] == [1, 1, 1]
    assert "this project's" in lines[2].inner_text() and page.locator(".opening").is_visible()
    assert verified.results.theorems[1].title in lines[1].text_content() and page.locator("script").count() == 0


def test_the_page_holds_every_file(page, verified):
    links = page.eval_on_selector_all("a[download]", "links => links.map(link => [link.title, link.href])")
    held = {name: base64.b64decode(url.partition(",")[2]) for name, url in links}
    folder = verified.report.parent
    assert held == {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.glob("*/*")}
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")


@pytest.mark.parametrize(("theorem", "status"), [("wrong", 1), ("smg-2", 0)])
def test_the_command_for_the_evidence_works_when_pasted(page, tmp_path, theorem, status):
    if theorem == "smg-2":
        with page.expect_download() as download:
            page.get_by_role("link", name="The proof's certificate").first.click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    else:
        assert page.locator("#wrong > figure img").first.is_visible()
    command = page.locator(f"#{theorem} > pre.command").first.text_content()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(command, shell=True, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True)
    assert done.returncode == status and done.stdout


def test_every_link_leads_to_one_place_and_a_rows_link_opens_it(page, mailed):
    targets = page.eval_on_selector_all("a[href^='#']", "links => links.map(link => link.hash.slice(1))")
    names = page.eval_on_selector_all("[id]", "parts => parts.map(part => part.id)")
    assert set(targets) <= set(names) and len(names) == len(set(names))
    command = page.get_by_text("shufflecheck check sgda-2 game")
    assert not command.is_visible()
    page.goto(f"{mailed.as_uri()}#sgda-2-on-game")
    command.wait_for()


@pytest.mark.parametrize("system", ["light", "dark"])
def test_the_theme_follows_the_system_and_the_switch_turns_it_over(page, system):
    def is_dark():
        return page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"

    page.emulate_media(color_scheme=system)
    assert is_dark() == (system == "dark")
    page.get_by_label("Other theme").click()
    assert is_dark() == (system == "light")


def test_print_shows_what_is_folded(page):
    page.emulate_media(media="print")
    assert page.evaluate("[...document.images].every(image => image.checkVisibility())")
