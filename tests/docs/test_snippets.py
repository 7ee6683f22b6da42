"""Every fenced block of the manual is run, and prints what the page shows."""

import os
import shutil
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.commands import ROOT
from tests.docs.addresses import Addresses
from tests.docs.pages import PAGES, blocks, read
from tests.docs.reader import Reader
from tests.servers.mosquitto import CONDA_FOLDERS
from tests.servers.process import LOOPBACK

GIVEN = Path(__file__).with_name("given")


@pytest.fixture
def follow(request, tmp_path, monkeypatch, shell):
    """Returns what follows a page's text. `shell` puts the handlers of signals back."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.chdir(folder)
    programs = [Path(sys.executable).parent, *CONDA_FOLDERS, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, programs)))
    monkeypatch.setenv("COLUMNS", "110")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("CHECKOUT", str(ROOT))
    addresses = Addresses(request)

    def followed(text, page="the page"):
        with closing(Reader(addresses, tmp_path / "screen", monkeypatch)) as reader:
            for block in blocks(text):
                try:
                    reader.follow(block)
                except BaseException as error:
                    error.add_note(f"in the block at {page}:{block.line}")
                    raise
        assert not reader.unused, "nothing runs these files"
        assert not addresses.strangers, "the page reaches for servers that are not the test's"

    return followed


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")
@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(read(page)))])
def test_the_page_works_as_it_is_written(page, follow):
    text, path = read(page), Path(page)
    name = path.parent.name if page.startswith("examples") else path.stem
    if (GIVEN / name).exists():
        shutil.copytree(GIVEN / name, ".", dirs_exist_ok=True)
    for example in (ROOT / "examples").iterdir():
        is_named = any(f"examples/{example.name}" in block.text for block in blocks(text))
        if is_named or example.name == name:
            leftovers = shutil.ignore_patterns(".tidegate", "__pycache__")
            shutil.copytree(example, f"examples/{example.name}", ignore=leftovers)
    follow(text, page)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```\nalarm A { }\n```", "nothing runs this block"),
        ("    tidegate init", "nothing runs this block"),
        ("<!-- file: a.sql -->\n```sql\nSELECT 1\n```", "nothing runs these files"),
        ("```sql\nSELECT 1 WHERE FALSE\n```", "0 rows"),
        ("```sql\nSELECT nonesuch(1)\n```", "unknown-function"),
        ('```toml\ntimezone = "Europe/Lundon"\n```', "no time zone"),
        ("```sh\ntidegate init --nonesuch\n```", "No such option"),
        ("```console\n$ tidegate sql 'SELECT 1 AS x'\nx\n─\n2\n...\n```", "The page shows"),
    ],
)
def test_a_block_that_is_wrong_or_idle_fails(follow, text, complaint):
    with pytest.raises(AssertionError, match=complaint):
        follow(text)


def test_a_page_reaches_only_the_servers_that_were_started_for_it(follow):
    with socket.create_server((LOOPBACK, 0)) as other:
        url = f"mqtt://{LOOPBACK}:{other.getsockname()[1]}/readings"
        Path("a.sql").write_text(f"CREATE STREAM r (v INT) WITH (url = '{url}'); SELECT v FROM r")
        with pytest.raises(AssertionError, match="not the test's"):
            follow("```sh\ntidegate run .\n```")
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
