import functools
import hashlib
import http.server
import re
import threading
import zipfile

import pytest
from msgspec.structs import replace

from edgeasc import EdgeascError
from edgeasc.data.corpus import read_corpus
from edgeasc.data.download import download, published


class Publisher:
    """A loopback server of zip archives, which notes what it is asked for."""

    def __init__(self, folder):
        self.folder, self.requests = folder, []
        requests = self.requests

        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_message(self, *_):
                requests.append(self.path)

        handler = functools.partial(Handler, directory=folder)
        self.server = http.server.HTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/"

    def offer(self, name, parts):
        """Serve `parts`, and return the named corpus as if they were its own."""
        for part, members in parts.items():
            with zipfile.ZipFile(self.folder / part, "w") as archive:
                for member, text in members.items():
                    archive.writestr(member, text)
        sums = {part: hashlib.md5((self.folder / part).read_bytes()).hexdigest() for part in parts}
        return replace(published(name), url=self.url, parts=sums)


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "site").mkdir()
    publisher = Publisher(tmp_path / "site")
    threading.Thread(target=publisher.server.serve_forever, args=[0.01], daemon=True).start()
    with publisher.server:
        yield publisher
        publisher.server.shutdown()


@pytest.mark.parametrize(("name", "labels"), [("esc10", ["dog"]), ("esc50", ["dog", "cow"])])
def test_esc_is_ready_for_a_dataset(publisher, tmp_path, name, labels):
    table = "filename,fold,category,esc10,src_file\na.wav,1,dog,True,7\nb.wav,2,cow,False,8\n"
    members = {"meta/esc50.csv": table, "audio/a.wav": "a", "audio/b.wav": "b"}
    corpus = publisher.offer(name, {"m.zip": {f"ESC-50-master/{k}": v for k, v in members.items()}})
    folder = download(corpus, tmp_path / "out")
    entries = read_corpus(folder).entries
    assert [entry.label for entry in entries] == labels
    assert [entry.path.resolve() for entry in entries] == sorted((folder / "audio").iterdir())
    assert list((tmp_path / "out").iterdir()) == [folder]


def test_finished_parts_are_kept_and_a_finished_corpus_is_left_alone(publisher, tmp_path):
    corpus = publisher.offer("tau2020", {"1.zip": {"t/audio/a": "a"}, "2.zip": {"t/audio/b": "b"}})
    second, out = publisher.folder / "2.zip", tmp_path / "out"
    content = second.read_bytes()
    second.unlink()
    with pytest.raises(EdgeascError, match="finished parts are kept"):
        download(corpus, out)
    second.write_bytes(content[:-1])
    with pytest.raises(EdgeascError, match="not the published file"):
        download(corpus, out)
    assert not (out / corpus.folder).exists()
    second.write_bytes(content)
    folder = download(corpus, out)
    (folder / "audio/a").write_text("edited")
    download(corpus, out)
    assert [(folder / "audio" / name).read_text() for name in "ab"] == ["edited", "b"]
    assert publisher.requests.count("/1.zip") == 1


@pytest.mark.parametrize("member", ["t/../../../stray", "t\\..\\..\\..\\stray", "{tmp}/stray"])
def test_an_archive_cannot_write_outside_its_folder(publisher, tmp_path, member):
    corpus = publisher.offer("tau2020", {"1.zip": {member.format(tmp=tmp_path): "x"}})
    with pytest.raises(EdgeascError, match="outside its folder"):
        download(corpus, tmp_path / "out")
    assert not list(tmp_path.rglob("stray"))


def test_the_command_shows_size_and_licence_first_and_holds_to_the_checksum(
    cli, publisher, tmp_path
):
    (publisher.folder / "master.zip").write_bytes(b"something else")
    message = cli.refusal(
        "download", "esc50", "--out", tmp_path, "--mirror", publisher.url, "--yes"
    )
    assert re.search(r"(?s)0\.6 GB.*CC BY-NC 3\.0.*not the published file", message)
