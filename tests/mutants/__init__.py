"""The mutants: small patches that each break one claim, and the tests that must then fail."""

import re
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CLAIMS = ["G1", "G7", *(f"C{number}" for number in range(1, 15))]


@dataclass
class Mutant:
    name: str
    claim: str
    tests: list[str]
    file: str
    hunks: list[str]

    def apply(self, source: str) -> str:
        """Line numbers are ignored, so that edits elsewhere do no harm; each hunk must fit exactly one place."""
        for hunk in self.hunks:
            old, new = ("".join(f"\n{line[1:]}" for line in hunk.splitlines() if not line.startswith(other)) + "\n"
                        for other in "+-")
            if source.count(old) != 1 or old == new:
                raise ValueError(f"{self.name} no longer fits {self.file}; see tests/mutants/README.md")
            source = source.replace(old, new)
        return source


def read_mutant(path: Path) -> Mutant:
    header, *hunks = re.split(r"(?m)^@@.*\n", path.read_text())
    [file] = re.findall(r"(?m)^\+\+\+ b/(\S+)", header)
    tests = re.findall(r"(?m)^Fails: (\w+)$", header)
    if not tests or not hunks:
        raise ValueError(f"{path} needs a Fails: line and a hunk")
    return Mutant(path.stem, path.stem.split("-")[0].upper(), tests, file, hunks)


def all_mutants() -> list[Mutant]:
    mutants = map(read_mutant, sorted(Path(__file__).parent.glob("*.patch")))
    return sorted(mutants, key=lambda mutant: CLAIMS.index(mutant.claim))


def files_of_tests() -> dict[str, Path]:
    """The file of each unit and end-to-end test, by its function's name."""
    paths = [*CHECKOUT.glob("tests/unit/test_*.c"), *CHECKOUT.glob("tests/e2e/test_*.py")]
    return {name: path for path in paths
            for name in re.findall(r"(?m)^(?:def|static void)\s(test_\w+)\(", path.read_text())}
