import os
import signal
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from radiosurvey.acquisition.platforms.gnss.links import GpsdLink
from radiosurvey.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Hypothesis also draws constants from the modules loaded so far, which differ from run to run.
providers._get_local_constants = lambda: providers._local_constants
# A shell's background job ignores Ctrl-C, and would pass that on to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def own_gpsd_only():
    """A walk's survey names this computer's gpsd by default, which no test may reach."""
    opened = GpsdLink.open

    def checked(link):
        assert link._address.host == "127.0.0.1" and link._address.port != 2947
        opened(link)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GpsdLink, "open", checked)
        yield


@pytest.fixture(scope="session")
def data():
    """The public data sets. Only outside CI may they be absent."""
    folder = os.environ.get("RADIOSURVEY_TEST_DATA")
    if not folder and not os.environ.get("CI"):
        pytest.skip("RADIOSURVEY_TEST_DATA is not set")
    assert folder and Path(folder).is_dir()
    return Path(folder)


@pytest.fixture(scope="session")
def released(data, tmp_path_factory):
    """The files that the first release wrote."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(data / "released/0333a7f.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "0333a7f"


@pytest.fixture
def cli():
    """Run a command. It must succeed, or fail with a one-line error that holds `error`."""

    def run(*arguments, error=None, **options):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **options
        )
        if error is None:
            assert result.exit_code == 0, result.output
        else:
            message = result.stderr[result.stderr.find("Error: ") :]
            assert result.exit_code != 0, result.output
            assert error in message and message.count("\n") == 1, result.output
        return result.stdout

    return run
