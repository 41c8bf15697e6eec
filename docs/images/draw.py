"""Redraws the pictures in this folder. Needs Playwright, Chromium on PATH, and `make report` to have been run."""

import io
import os
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

import ulpcheck
from ulpcheck.reports.terminal.result import print_result

HERE = Path(__file__).resolve().parent
REPORT = HERE.parents[1] / "reports" / "builtin.html"
COLOURS = [
    (23, 28, 37), (240, 98, 110), (46, 160, 103), (232, 176, 78), (127, 176, 255), (198, 146, 233), (86, 182, 194),
    (255, 255, 255),
]  # fmt: skip
WINDOW = """<body style="margin:0"><pre style="display:inline-block; margin:0; padding:22px 26px; border-radius:10px;
background:{background}; color:{foreground}; font:14px/16px 'DejaVu Sans Mono', Menlo, monospace">{code}</pre>"""


def terminal_page():
    os.environ.update(FORCE_COLOR="1", TERM="xterm-256color")
    os.environ.pop("NO_COLOR", None)
    printed = io.StringIO()
    print_result(ulpcheck.check("tanf", exhaustive=True), printed)
    console = Console(file=io.StringIO(), record=True, width=80)
    console.print("[dim]$[/] ulpcheck run tanf --exhaustive\n", highlight=False)
    console.print(Text.from_ansi(printed.getvalue().rstrip()))
    theme = TerminalTheme(COLOURS[0], (229, 234, 241), COLOURS)
    return console.export_html(theme=theme, code_format=WINDOW, inline_styles=True)


if __name__ == "__main__":
    terminal = terminal_page()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1240, "height": 900}, device_scale_factor=1.5)
        page.set_content(terminal)
        page.locator("pre").screenshot(path=HERE / "terminal.png", omit_background=True)

        page.goto(REPORT.as_uri())
        # The other checks are hidden, so that the overview and one check fit the picture.
        page.add_style_tag(content=".check:not(:target) { display: none }")
        page.get_by_role("link", name="tanf").click()
        page.evaluate("scrollTo(0, 0)")
        end = page.locator(":target .pair").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1240, "height": end["y"] + end["height"] + 12}
        page.screenshot(path=HERE / "report.png", full_page=True, clip=clip)
