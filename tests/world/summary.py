"""Adds up one run of the suite: python3 summary.py RESULTS-FOLDER."""
import collections
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

Outcome = tuple[str, str]
CMOCKA_WORDS = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}


def _pytest_outcomes(report: Path) -> Iterator[Outcome]:
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname')}::{case.get('name')}"
        if case.find("failure") is not None or case.find("error") is not None:
            yield "failed", name
        elif (skipped := case.find("skipped")) is not None:
            yield "skipped", f"{name}: {skipped.get('message')}"
        else:
            yield "passed", name


def _outcomes(results: Path) -> Iterator[Outcome]:
    for test in ElementTree.parse(results / "ctest.xml").iter("testcase"):
        name = test.get("name")
        if (report := results / f"{name}.xml").exists():
            cases = list(_pytest_outcomes(report))
        else:
            lines = re.findall(r"^\[ +(OK|FAILED|SKIPPED) +\] (\w+)$",
                               test.findtext("system-out", ""), re.MULTILINE)
            cases = sorted({(CMOCKA_WORDS[word], f"{name}::{case}") for word, case in lines})
        yield from cases
        if test.get("status") != "run" and "failed" not in dict(cases):
            yield "failed", name  # it crashed, hung or was never built
        elif not cases:
            yield "passed", name


def main() -> int:
    counts: collections.Counter[str] = collections.Counter()
    for outcome, text in _outcomes(Path(sys.argv[1])):
        counts[outcome] += 1
        if outcome != "passed":
            print(outcome.upper(), text)
    print(", ".join(f"{counts[word]} {word}" for word in CMOCKA_WORDS.values()))
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
