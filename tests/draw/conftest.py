import os
import shutil

import pytest
from draw.browser import Chromium, Firefox


def start(kind, programs, tmp_path_factory):
    if not all(shutil.which(program) for program in programs):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {' and '.join(programs)}")
    browser = kind(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    yield from start(Chromium, ["chromium", "chromedriver"], tmp_path_factory)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    yield from start(Firefox, ["firefox-esr"], tmp_path_factory)


@pytest.fixture
def report(whylate, tmp_path):
    def write(*arguments):
        whylate("report", *arguments, "-o", tmp_path / "report.html")
        return tmp_path / "report.html"

    return write
