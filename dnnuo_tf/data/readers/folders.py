"""Folders of images: which files, of which class, for training or for testing."""

import re
from collections.abc import Iterator
from pathlib import Path

from dnnuo_tf.data.labels import means_unlabeled, refuse_minus_one
from dnnuo_tf.data.messages import spell
from dnnuo_tf.data.readers.images import IMAGE_SUFFIXES

Listing = tuple[list[Path], list[str | None]]

_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
# A word in a folder's name, and the part of the data that it stands for.
_PARTS = {
    "train": "train(ing)?",
    "test": "test(ing)?",
    "validation": "val(id(ation)?)?",
}


def list_images(folder: str | Path) -> Listing:
    """Lists the images in a folder that has one subfolder a class.

    Hidden files, and files that are not images, are left out.

    Args:
        folder: Where to look, to any depth.

    Returns:
        The sorted paths, and for each the name of its top subfolder. The label is
        `None` under `unlabeled/`, `no_label/` or the like, and directly in `folder`.

    Raises:
        ValueError: If there is no image.
    """
    folder = Path(folder)
    paths = list(_walk(folder, frozenset()))
    if not paths:
        raise ValueError(f"{folder}: the folder holds no images.")
    labels: list[str | None] = []
    for path in paths:
        top, *rest = path.parts[len(folder.parts) :]
        labels.append(top if rest and not means_unlabeled(top) else None)
    tops = {path.parts[len(folder.parts)] for path in paths}
    refuse_minus_one(tops, f"{folder}: the list of classes")
    return paths, labels


def list_parts(folder: Path) -> tuple[list[Listing], list[str]]:
    """Returns the training images, then any test images; and what was passed over."""
    paths, labels = list_images(folder)
    tops = sorted(set(filter(None, labels)))
    parts = {
        part: [top for top in tops if _names(top, word)]
        for part, word in _PARTS.items()
    }
    named = [top for found in parts.values() for top in found]
    if not parts["train"] or len(named) != len(tops) or len(parts["train"]) > 1:
        # `train` may also be a class, beside `car` and `boat`.
        nested = {
            p.parts[len(folder.parts)] for p in paths if p.parent.parent != folder
        }
        if len(nested & {*named}) > 1 or (parts["train"] and parts["test"]):
            raise ValueError(
                f"{folder}: {spell(named)} look like parts of a data set, not classes, "
                f"and are beside other folders or lack one for training: "
                f"{spell(tops)}. Give the path of the folder that has one "
                f"subfolder a class."
            )
        return [(paths, labels)], []
    train, *test = (_inside(folder / top) for top in named[:2])
    spare = [path for path, label in zip(paths, labels, strict=True) if label is None]
    train = train[0] + spare, train[1] + [None] * len(spare)
    unused = [f"The folder {top!r} is not used." for top in named[2:]]
    return [train, *test], unused


def _names(folder: str, word: str) -> bool:
    return bool(re.search(rf"(?i)(^|[^a-z]){word}(set|data|images)?($|[^a-z])", folder))


def _inside(part: Path) -> Listing:
    # An archive often unpacks to a folder inside one of the same name.
    return list_images(part / part.name if (part / part.name).is_dir() else part)


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    # Links are followed, and one may point back up the tree.
    if (real := folder.resolve()) in ancestors:
        return
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name.startswith(".") or path.name in _SYSTEM_FOLDERS:
            continue
        if path.is_dir():
            yield from _walk(path, ancestors | {real})
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            yield path
