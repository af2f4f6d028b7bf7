"""JupyterLab and the formgrader in a real browser. SCREENSHOTS=folder keeps what was seen."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from classes import FLAGS, NOTEBOOK, RIGHT, WRONG, grade, handed_in, marks, write_folder

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
expect.set_options(timeout=120_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 1300, "height": 1100})
        page.set_default_timeout(120_000)
        page.route(re.compile(r"^https?://(?!localhost|127\.0\.0\.1)"), lambda route: route.abort())
        yield page
        browser.close()


def keep_screenshot(of, name):
    if folder := os.environ.get("SCREENSHOTS"):
        of.scroll_into_view_if_needed()
        of.page.screenshot(path=f"{folder}/{name}.png")


@contextmanager
def server(command, cwd, tmp_path):
    """Starts a Jupyter server with settings of its own, and gives the address that it prints."""
    settings = {
        "jupyter/jupyter_server_config.py": "c.ServerApp.open_browser = False\n"
        "c.ServerApp.port = 0\n"
        "c.LabApp.open_browser = False\nc.LabApp.news_url = None\n"
        "c.LabApp.check_for_updates_class = 'jupyterlab.NeverCheckForUpdate'\n"
        "c.LabApp.extension_manager = 'readonly'\n"
    }
    home = write_folder(tmp_path / "home", settings) / "jupyter"
    variables = os.environ | {"JUPYTER_CONFIG_DIR": str(home), "JUPYTER_RUNTIME_DIR": str(home)}
    with (log := tmp_path / "server.log").open("w") as output:
        process = subprocess.Popen(command, cwd=cwd, env=variables, stdout=output, stderr=output)
    try:
        while not (found := re.search(r"http://localhost:[1-9]\S+", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        yield found[0]
    finally:
        process.terminate()
        process.wait()


def test_start_opens_the_first_chapter_and_its_pictures_work(page, tmp_path):
    with server([sys.executable, "-m", "tilewise", "start"], tmp_path, tmp_path) as address:
        page.goto(address)
        expect(page.get_by_role("heading", name="0. A tour")).to_be_visible()
        expect(page.get_by_text("| Idle")).to_be_visible()
        first = page.locator(".jp-CodeCell .cm-content").first
        first.click()
        page.keyboard.press("ControlOrMeta+End")
        page.keyboard.insert_text("\nrun.steps(1)")
        page.keyboard.press("ControlOrMeta+Enter")
        expect(page.get_by_text("Step 1 of 1")).to_be_visible()
        expect(page.locator(".steps rect.write")).to_have_count(4)
        keep_screenshot(page.locator(".steps"), "steps")


def test_an_answer_typed_into_a_chapter_fails_and_then_passes(page, tmp_path):
    with server([sys.executable, "-m", "tilewise", "start"], tmp_path, tmp_path) as address:
        page.goto(address)
        expect(page.get_by_text("| Idle")).to_be_visible()
        page.locator(".jp-CodeCell .cm-content").first.click()
        page.keyboard.press("ControlOrMeta+Enter")
        expect(page.locator(".jp-InputPrompt", has_text="[1]")).to_be_visible()
        stub = page.locator(".jp-CodeCell .cm-content", has_text="def double_kernel")
        for answer, verdict in ((WRONG, "Not yet"), (RIGHT, "Passed")):
            while not stub.count():  # JupyterLab draws only the cells that are near the screen
                page.mouse.wheel(0, 400)
            stub.click()
            page.keyboard.press("ControlOrMeta+a")
            page.keyboard.insert_text(answer)
            page.keyboard.press("Shift+Enter")
            page.keyboard.press("ControlOrMeta+Enter")
            result = page.locator(".tw", has_text=f"{verdict}: double_kernel")
            expect(result).to_be_visible()
            expect(result.locator("svg")).to_have_count(1 if answer == WRONG else 0)
            keep_screenshot(result, verdict)


def test_formgrader_autogrades_and_keeps_a_manual_score(page, root, tmp_path):
    if "--no-sandbox" in FLAGS:
        pytest.skip("needs the sandbox")
    grade(root, write_folder(tmp_path / "in", {"al/a.py": WRONG}))
    write_folder(root / "submitted", {f"bo/00-tour/{NOTEBOOK}": handed_in(RIGHT)})
    command = [sys.executable, "-m", "jupyterlab", "--allow-root"]
    with server(command, root, tmp_path) as address:
        page.goto(address)  # to log in
        base = address.partition("/lab")[0]
        page.goto(f"{base}/formgrader/manage_submissions/00-tour")
        page.locator("tr", has_text="needs autograding").locator("td.autograde a").click()
        expect(page.get_by_text("Successfully autograded")).to_be_visible()
        page.reload()
        expect(page.locator("tr", has_text="bo").locator("td.score")).to_have_text("1 / 1")

        page.goto(f"{base}/formgrader/gradebook/00-tour/00-tour/")
        page.goto(
            base
            + page.locator("tr", has_text="0 / 1").locator("td.name a").first.get_attribute("href")
        )
        expect(page.get_by_text("The output is a copy of")).to_be_visible()
        expect(score := page.locator("input.score")).to_have_attribute("placeholder", "0")
        with page.expect_response(lambda response: response.request.method == "PUT"):
            score.fill("0.5")
            score.blur()
        keep_screenshot(score, "formgrader")
    assert marks(grade(root)) == {
        ("al", "warm-up"): ("failed", "0.5"),
        ("bo", "warm-up"): ("passed", "1"),
    }
