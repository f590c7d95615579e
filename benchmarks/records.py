"""Results as files of JSON lines, so that an interrupted benchmark carries on."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent / "results"


def read(name: str, **wanted: object) -> list[dict]:
    """Returns the stored records whose fields have the wanted values."""
    path = FOLDER / f"{name}.jsonl"
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    records = map(json.loads, lines)
    return [r for r in records if all(r.get(k) == v for k, v in wanted.items())]


def append(name: str, **record: object) -> None:
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"{name}.jsonl").open("a", encoding="utf-8") as file:
        print(json.dumps(record), file=file)
    print({k: v for k, v in record.items() if not isinstance(v, list)}, flush=True)


def remove(name: str, **wanted: object) -> None:
    if stale := read(name, **wanted):
        lines = (
            json.dumps(record) + "\n" for record in read(name) if record not in stale
        )
        (FOLDER / f"{name}.jsonl").write_text("".join(lines), "utf-8")
