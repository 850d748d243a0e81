"""Lists the keys that one JSON translation file has and another lacks."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path


def leaves(value: object, prefix: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from leaves(child, f"{prefix}{key}.")
    else:
        yield prefix.removesuffix(".")


def main() -> int:
    if len(sys.argv) != 3:
        print("usage: missing_keys.py SOURCE.json TRANSLATION.json", file=sys.stderr)
        return 2
    source, translation = (set(leaves(json.loads(Path(p).read_bytes()))) for p in sys.argv[1:])
    for key in sorted(source ^ translation):
        print("missing" if key in source else "unused", key)
    return int(source != translation)


if __name__ == "__main__":
    sys.exit(main())
