import zipfile

import numpy as np
import pytest

from dnnuo_tf.data.datasets import omniglot
from dnnuo_tf.data.datasets.omniglot import load_omniglot


def write_archive(path, alphabets):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("root/.DS_Store", b"\0\xff")
        for alphabet in alphabets:
            for character, drawer in [(2, 20), (1, 20), (1, 3)]:
                folder = f"root/{alphabet}/character{character:02}"
                name = f"0394_{drawer:02}.txt"
                dot = f"{character},-{drawer},80"
                text = f"START\n1.5,-2,0\n3,-4,66\nBREAK\n{dot}\nBREAK\n"
                archive.writestr(f"{folder}/{name}", text)
                archive.writestr(f"__MACOSX/{folder}/._{name}", b"\0\xff")
    return path


def check(drawings):
    names = np.repeat(["Greek", "Korean", "Tagalog"], 3)
    assert drawings.alphabet.tolist() == names.tolist()
    assert drawings.character.tolist() == [0, 0, 1, 2, 2, 3, 4, 4, 5]
    assert drawings.drawer.tolist() == [3, 20, 20] * 3
    line, _ = drawings.strokes[0]
    np.testing.assert_array_equal(line, np.float32([[1.5, 2], [3, 4]]), strict=True)
    dots = [dot.tolist() for _, dot in drawings.strokes]
    assert dots == [[[1, 3]], [[1, 20]], [[2, 20]]] * 3


@pytest.fixture
def archives(tmp_path):
    return [
        write_archive(tmp_path / "small1.zip", ["Korean", "Greek"]),
        write_archive(tmp_path / "small2.zip", ["Greek", "Tagalog"]),
    ]


def test_a_shared_alphabet_counts_once(archives):
    check(load_omniglot(archives))


def test_one_folder(archives, tmp_path):
    for path in archives:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(tmp_path / path.stem)
    check(load_omniglot(str(tmp_path)))


def test_downloads_both_archives(archives, tmp_path, monkeypatch):
    monkeypatch.setenv("DNNUO_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(omniglot, "_URL", tmp_path.as_uri() + "/{}.zip")
    check(load_omniglot())
    names = sorted(path.name for path in (tmp_path / "cache").iterdir())
    assert names == ["omniglot_strokes_small1.zip", "omniglot_strokes_small2.zip"]


@pytest.mark.parametrize(
    "text", ["", "START\n1,2,0\nBREAK\n3,4", "START\n1,y,0\nBREAK", "START\n1\nBREAK"]
)
def test_a_damaged_drawing_is_named(tmp_path, text):
    folder = tmp_path / "Greek" / "character01"
    folder.mkdir(parents=True)
    (folder / "0394_01.txt").write_text(text)
    with pytest.raises(ValueError, match=r"Greek/character01/0394_01\.txt.*START"):
        load_omniglot(tmp_path)


def test_bad_paths(tmp_path):
    (tmp_path / "a.zip").write_text("not an archive")
    with pytest.raises(ValueError, match="intact zip archive"):
        load_omniglot(tmp_path / "a.zip")
    with pytest.raises(ValueError, match="which has none"):
        load_omniglot(tmp_path)
    with pytest.raises(ValueError, match="no paths"):
        load_omniglot([])
