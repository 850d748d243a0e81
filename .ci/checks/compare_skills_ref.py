"""Compares skillroute with skills-ref on libraries of skill folders, and times both.

usage: compare_skills_ref.py SKILLROUTE LIBRARY...
"""

import importlib
import json
import subprocess
import sys
import time
from pathlib import Path

skills_ref = importlib.import_module("skills_ref")


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return done.stdout


def compare_verdicts(binary: str, library: Path) -> list[Path]:
    """Exits if a verdict differs. Returns the folders that both find faultless."""
    folders = sorted(file.parent for file in library.glob("*/SKILL.md"))
    started = time.perf_counter()
    theirs = {folder for folder in folders if skills_ref.validate(folder)}
    between = time.perf_counter()
    output = run(binary, "check", "--strict", "--json", library)
    ended = time.perf_counter()

    problems = json.loads(output)["problems"]
    failed = {Path(p["path"]).parent for p in problems if p["severity"] == "error"}
    misread = {Path(p["path"]).parent for p in problems if p["rule"] == "misread"}
    different = theirs ^ failed.intersection(folders)
    print(
        f"{len(folders)} skills, {len(theirs)} invalid, {len(different)} verdicts differ;"
        f" skills-ref {between - started:.2f} s, skillroute {ended - between:.2f} s"
    )
    if different or not folders:
        sys.exit(f"{library}: verdicts differ on {sorted(different)[:20]}")
    return sorted(set(folders) - theirs - misread)


def compare_catalogue(binary: str, library: Path, folders: list[Path]) -> None:
    ours = set(run(binary, "list", "--format", "prompt", "--skills", library).split("<skill>"))
    ours = {entry.removesuffix("</available_skills>\n") for entry in ours}
    for folder in folders:
        entry = skills_ref.to_prompt([folder]).split("<skill>")[1]
        if entry.removesuffix("</available_skills>") not in ours:
            sys.exit(f"{folder}: the catalogue lacks\n{entry}")
    print(f"{len(folders)} catalogue entries are identical")


def main() -> None:
    binary, *names = sys.argv[1:]
    for library in (Path(name).resolve() for name in names):
        compare_catalogue(binary, library, compare_verdicts(binary, library))


if __name__ == "__main__":
    main()
