"""The rules for outputs, on a small kind of our own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from radiosurvey.acquisition.core.errors import OverwriteError, WriteError
from radiosurvey.acquisition.core.files import write_text
from radiosurvey.acquisition.outputs.output import Files, Output, begins_with
from radiosurvey.acquisition.outputs.staging import is_torn
from tests.builders import contents

FILES = [Files(r"\w\.txt", begins_with("ours")), Files(r"parts/.+/\w\.txt", begins_with("ours"))]
OLD, NEW = ("a.txt", "b.txt", "parts/1/a.txt"), ("a.txt", "c.txt", "parts/2/a.txt")


def write(folder, names, text, **options):
    with Output(folder, "a test", FILES, **{"force": True, **options}).writing() as new:
        for name in names:
            write_text(new / name, f"ours {text}")


@pytest.fixture
def earlier(tmp_path):
    write(tmp_path, OLD, "old")
    return contents(tmp_path)


def test_an_output_is_replaced_whole_and_other_files_stay(tmp_path, earlier):
    for name in ("notes.md", "parts/notes.md"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(OverwriteError, match="pass --force"):
        write(tmp_path, ["z.txt"], "new", force=False)
    write(tmp_path, NEW, "new")
    mine = {"notes.md": b"mine", "parts/notes.md": b"mine", "parts": None, "parts/2": None}
    assert contents(tmp_path) == mine | dict.fromkeys(NEW, b"ours new")


def test_anothers_file_is_refused_before_the_work_and_after_it(tmp_path, earlier):
    with (
        pytest.raises(OverwriteError, match="not even --force"),
        Output(tmp_path, "a test", FILES, force=True).writing() as new,
    ):
        write_text(new / "c.txt", "ours")
        (tmp_path / "c.txt").write_text("mine")
    with pytest.raises(OverwriteError, match="not even --force"):
        Output(tmp_path / "absent/..", "a test", FILES, force=True)
    assert contents(tmp_path) == earlier | {"c.txt": b"mine"}


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_under_any_name(tmp_path, earlier, link):
    link(tmp_path / "b.txt", tmp_path / "input")
    with pytest.raises(OverwriteError, match=r"b\.txt is also an input"):
        write(tmp_path, NEW, "new", inputs=[None, tmp_path / "input"])


def test_a_linked_subfolder_is_never_entered(tmp_path, earlier):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/parts").symlink_to(tmp_path / "parts")
    with pytest.raises(OverwriteError, match="parts exists"):
        write(tmp_path / "other", NEW, "new")
    write(tmp_path / "other", ["a.txt"], "new")
    assert (tmp_path / "parts/1/a.txt").read_text() == "ours old"


def test_an_interrupt_leaves_no_trace(tmp_path, earlier):
    for folder in (tmp_path, tmp_path / "new/deep"):
        with (
            pytest.raises(KeyboardInterrupt),
            Output(folder, "a test", FILES, force=True).writing() as new,
        ):
            write_text(new / "a.txt", "ours new")
            raise KeyboardInterrupt
        assert contents(tmp_path) == earlier


@pytest.mark.parametrize("failing", range(6))
def test_a_swap_that_fails_is_undone(tmp_path, earlier, monkeypatch, failing):
    replace, count = Path.replace, iter(range(99))

    def faulty(source, target):
        if ".part." not in source.name and next(count) == failing:
            raise PermissionError(13, "In use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", faulty)
    with pytest.raises(WriteError, match="In use"):
        write(tmp_path, NEW, "new")
    assert contents(tmp_path) == earlier


SIGNALLED = """
import os, sys
from pathlib import Path
from radiosurvey.acquisition.outputs.output import Files, Output

def replace(source, target, replace=Path.replace):
    replace(source, target)
    if Path(target) == Path.cwd() / "c.txt":
        os.kill(os.getpid(), int(sys.argv[1]))

Path.replace = replace
files = [Files(pattern, bool) for pattern in sys.argv[2:]]
with Output(Path(), "", files, force=True).writing() as new:
    for name in "ac":
        (new / f"{name}.txt").write_text("ours new")
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_in_mid_swap_never_mixes_old_and_new(tmp_path, earlier, number):
    command = sys.executable, "-c", SIGNALLED, str(number.value), *(f.pattern for f in FILES)
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == -number
    seen = {name: text for name, text in contents(tmp_path).items() if text and name[0] != "."}
    assert set(seen.values()) == {b"ours new"}
    assert is_torn(tmp_path) == (number == signal.SIGKILL)
    assert is_torn(tmp_path) or seen.keys() == {"a.txt", "c.txt"}
    write(tmp_path, OLD, "old")
    assert contents(tmp_path) == earlier
