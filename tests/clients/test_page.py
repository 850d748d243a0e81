"""The playground in headless Chromium."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect, sync_playwright

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=60_000)


@pytest.fixture
def page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        yield browser.new_page()
        browser.close()


def test_shows_the_ranking_and_reasons_with_no_outside_asset(page: Page, url: str) -> None:
    fetched: list[str] = []
    complaints: list[str] = []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.goto(url)

    page.fill("#request", "pytest が落ちるので原因を調べたい")
    expect(page.locator("#choice")).to_have_text("fix-python-test")
    expect(page.locator("#ranking > li")).to_have_count(5)
    expect(page.locator("#ranking > .fired .words")).to_contain_text("pytest")
    page.fill("#request", "how tall is Mount Fuji?")
    expect(page.locator("#choice")).to_have_text("No skill fits")

    assert complaints == []
    assert all(address.startswith(url) for address in fetched)


def test_follows_an_edit_and_keeps_markup_as_text(page: Page, url: str, skills: Path) -> None:
    markup = "<img src=x onerror=alert(1)>"
    page.goto(url)
    page.fill("#request", f"/tune-piano {markup}")
    expect(page.locator("#ranking > li")).to_have_count(5)

    added = skills / "tune-piano.md"
    added.write_text(f"---\ndescription: Tunes a piano. {markup}\n---\n{markup}\n")
    expect(page.locator("#choice")).to_have_text("tune-piano")
    expect(page.locator("#ranking > .fired .description")).to_contain_text(markup)
    expect(page.locator("img")).to_have_count(0)
    added.unlink()
    expect(page.locator("#choice")).not_to_have_text("tune-piano")


def test_asks_for_the_token(page: Page, guarded_url: str, token: str) -> None:
    page.goto(guarded_url)
    page.fill("#request", "draft the release notes")
    page.fill("#token", token)
    expect(page.locator("#choice")).to_have_text("release-note")
