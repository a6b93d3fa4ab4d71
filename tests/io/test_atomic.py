import gzip
import os
import sys

import pytest

from markovx.io.atomic import write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def save(path, content=b"new"):
    with write_atomically(path) as file:
        file.write(content)


def test_the_old_file_stays_until_the_end(write):
    path = write("old")
    with write_atomically(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["data", "other", "other.gz"])
def test_an_interruption_leaves_nothing_behind(write, name):
    path = write("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path.with_name(name)):
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_gzip_by_name(tmp_path):
    save(tmp_path / "out.GZ")
    assert gzip.decompress((tmp_path / "out.GZ").read_bytes()) == b"new"


def test_a_missing_folder_is_reported_under_the_name_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"out\.bed"):
        save(tmp_path / "absent" / "out.bed")


@posix
def test_permissions_are_those_of_an_ordinary_write(write, tmp_path):
    old = write("old")
    save(tmp_path / "new")
    assert (tmp_path / "new").stat().st_mode == old.stat().st_mode
    old.chmod(0o600)
    save(old)
    assert old.stat().st_mode & 0o777 == 0o600


@posix
def test_links_and_pipes_are_written_through(write, tmp_path):
    target, link, pipe = write("old"), tmp_path / "link", tmp_path / "pipe"
    link.symlink_to(target)
    save(link)
    assert target.read_text() == "new"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        save(pipe)
        assert reader.read() == b"new"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd")
@pytest.mark.parametrize("name", ["/dev/fd/{}", "/proc/thread-self/fd/{}", "folder/{}", "second"])
def test_a_descriptor_opened_for_appending_keeps_what_its_file_holds(tmp_path, name):
    log = tmp_path / "log"
    log.write_bytes(b"earlier\n")
    with log.open("ab") as stream:
        (tmp_path / "folder").symlink_to("/dev/fd")
        (tmp_path / "first").symlink_to(f"/dev/fd/{stream.fileno()}")
        (tmp_path / "second").symlink_to("first")
        save(tmp_path / name.format(stream.fileno()))
    assert log.read_bytes() == b"earlier\nnew"


def test_a_file_that_is_merely_open_is_replaced(write):
    with (path := write("old")).open("ab"):
        save(path)
    assert path.read_text() == "new"
