import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def server(data, tmp_path):
    """The authors' layout, on loopback."""
    for theirs, ours in [
        ("usrp_data/grid_spacing_120_cm-freq_918_MHz", "usrp"),
        ("gradiant/combined", "4g"),
    ]:
        for path in (data / "published" / ours).rglob("*.pickle"):
            link = tmp_path / "site" / theirs / path.relative_to(data / "published" / ours)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_a_download_is_verified_and_resumes(cli, server, tmp_path):
    command = "dataset", "-o", tmp_path / "d", "--from", server
    link = next((tmp_path / "site").rglob("017-*"))
    good = link.readlink()
    link.unlink()
    cli(*command, error="Cannot download")
    link.write_bytes(b"changed")
    cli(*command, error="published checksum")
    assert len(list((tmp_path / "d/usrp").iterdir())) == 17
    link.write_bytes(good.read_bytes())
    assert "18 files were fetched" in cli(*command)
    assert "Romero" in (tmp_path / "d/CREDIT.txt").read_text()


def test_a_local_folder_serves_too(cli, data, tmp_path):
    cli("benchmark", "--data", tmp_path, "-j1", error="radiosurvey dataset -o")
    cli("dataset", "-o", tmp_path, "--from", data / "px4", error="holds no usrp/000")
    cli("dataset", "-o", tmp_path, "--from", data)
    for path in (data / "published").rglob("*.pickle"):
        assert (tmp_path / path.relative_to(data / "published")).read_bytes() == path.read_bytes()
