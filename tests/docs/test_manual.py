"""The manual's examples run and print what it says, and what it points to exists."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import radiosurvey

ROOT = Path(__file__).parents[2]
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
DECIMAL = re.compile(r"-?\d+\.\d+")


def read(page):
    return page.read_text(encoding="utf-8")


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def user_folder(data, released, tmp_path, monkeypatch):
    """The files that the examples name. `dataset` finds all its flights, so it fetches none."""
    radiosurvey.dataset(tmp_path / "dataset", source=data / "published")
    shutil.copytree(released / "usrp-flight", tmp_path / "flights/flight-001")
    for name in ("modem-flight.h5", "three-heights.h5"):
        shutil.copy(released / name, tmp_path)
    shutil.copy(data / "logs/gnettrack_drive_cork.csv", tmp_path / "drive.csv")
    (tmp_path / "aerpaw").symlink_to(data / "aerpaw")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield tmp_path
    pyplot.close("all")


def run_examples(page, capsys):
    """Run a page's blocks in order. A decimal may differ from the page's by its rounding."""
    text, names = read(page), {"__name__": "example"}
    examples = list(EXAMPLE.finditer(text))
    assert len(examples) == text.count("```python") > 0
    for example in examples:
        code, quoted = example.groups()
        lines_before = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(lines_before + code, page, "exec"), names)
        printed = capsys.readouterr().out
        if quoted:
            assert DECIMAL.sub("#", printed) == DECIMAL.sub("#", quoted)
            for found, said in zip(DECIMAL.findall(printed), DECIMAL.findall(quoted), strict=True):
                last_digit = 10.0 ** -len(said.partition(".")[2])
                assert float(found) == pytest.approx(float(said), abs=1.01 * last_digit), printed
    return names


@each_of([page for page in PAGES if "```python" in read(page) and page != TUTORIAL])
def test_examples_run(page, user_folder, capsys):
    run_examples(page, capsys)


def test_tutorial_gives_the_numbers_and_files_that_it_names(user_folder, capsys):
    names = run_examples(TUTORIAL, capsys)

    assert len(list(user_folder.glob("dataset/**/*.pickle"))) == 35
    assert names["flight"].info.grid_spacing_m == 1.2
    shadow_db, beside_db = names["radio_map"].predict([[35, 20], [43, 20]])
    assert shadow_db < beside_db - 6
    for name in ("tutorial.png", "flight-017.h5", "flight-017.mat", "map-017.nc", "map-017.csv"):
        assert (user_folder / name).stat().st_size > 10_000


def test_tutorial_commands_run(user_folder, cli):
    (block,) = re.findall(r"```sh\n(.*?)```", read(TUTORIAL), re.DOTALL)
    for line in block.splitlines():
        _, command, *arguments = shlex.split(line, comments=True)
        quicker = ["--estimator", "knn"] if command == "map" else []
        cli(command, *arguments, *quicker)
    assert (user_folder / "map-017/report.html").exists() and (user_folder / "017.mat").exists()


def test_api_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/make_api.py"))["page"]()
    assert all(re.search(rf"[`.]{name}`", page) for name in radiosurvey.__all__)
    assert read(ROOT / "docs/api.md") == page, "Run: .venv/bin/python docs/make_api.py"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_of(PAGES)
def test_links_and_source_paths_resolve(page):
    prose = FENCED.sub("", read(page))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
    folders = "acquisition|processing|estimation|sim|firmware_configs|benchmarks|tests"
    for path in re.findall(rf"`((?:{folders})/[\w./-]*)`", prose):
        assert (ROOT / path).exists(), path


def test_readme_lists_every_page():
    readme = read(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []
