import os
from contextlib import suppress
from pathlib import Path

import pytest

from evsr.runtime.atomic import Owner, abandon, atomic, sweeping


@pytest.mark.parametrize("exists", [True, False])
def test_a_successor_is_on_the_disk_before_it_replaces_a_file(exists, tmp_path, monkeypatch):
    target, flushed = tmp_path / "a", []
    if exists:
        target.write_text("old")
        target.chmod(0o444)
    monkeypatch.setattr(os, "fsync", lambda fd: flushed.append((os.pread(fd, 9, 0), target.read_text())))
    with atomic(target) as partial:
        partial.write_text("new")
    assert flushed == [(b"new", "old")] * exists and target.read_text() == "new"


def test_an_open_file_is_removed_where_open_files_cannot_be(tmp_path, monkeypatch):
    def unlink_as_on_windows(path):
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            raise PermissionError
        os.unlink(path)

    with suppress(KeyboardInterrupt), atomic(tmp_path / "a") as partial, partial.open("wb") as file:
        descriptor = file.fileno()
        with monkeypatch.context() as patch:
            patch.setattr(Path, "unlink", unlink_as_on_windows)
            abandon()
        left = list(tmp_path.iterdir())
        raise KeyboardInterrupt
    assert left == []


def test_what_another_machine_is_writing_is_spared_for_a_day(tmp_path):
    machine = f"{int(Owner.here().machine, 16) ^ 1:08x}"
    fresh, old = (tmp_path / f".a.{machine}-{os.getpid()}-0000000{n}.part" for n in range(2))
    fresh.touch()
    old.touch()
    os.utime(old, (0, fresh.stat().st_mtime - 25 * 3600))
    with sweeping([tmp_path / "a"]):
        pass
    assert list(tmp_path.iterdir()) == [fresh]


@pytest.mark.parametrize("renamings", [0, 1, 2])
def test_a_signal_at_any_step_of_replacing_a_folder_leaves_a_whole_one(renamings, tmp_path, monkeypatch):
    (target := tmp_path / "a").mkdir()
    (target / "x").write_text("old")
    replace, seen = Path.replace, []

    def signalled():
        abandon()
        seen.append((list(tmp_path.iterdir()), (target / "x").read_text()))
        raise KeyboardInterrupt

    def interrupted(self, other):
        if renamings == 2:
            replace(self, other)
        signalled()

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic(target, ["x"]) as partial:
        (partial / "x").write_text("new")
        if not renamings:
            signalled()
    assert seen == [([target], "new" if renamings == 2 else "old")]
