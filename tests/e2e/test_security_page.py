"""docs/security.md names only what exists."""

import re

from mutants import CHECKOUT, CLAIMS, files_of_tests

PAGE = (CHECKOUT / "docs/security.md").read_text()


def test_each_claim_names_functions_and_tests_that_exist():
    sections = dict(re.findall(r"(?ms)^### ([GC]\d+):(.*?)(?=^##)", PAGE))
    assert list(sections) == CLAIMS
    existing = set(files_of_tests())
    for claim, text in sections.items():
        tests = set(re.findall(r"`(test_\w+)`", text))
        functions = re.findall(r"(?s)`(\w+)\(\)`(?=.*?`([\w/]+\.c)`)", text)
        assert tests and tests <= existing, claim
        assert 0 < len(functions) == text.count("()`"), claim
        for function, file in functions:
            assert re.search(rf"(?m)^[\w[].*[ *]{function}\([^;]*?^{{", (CHECKOUT / file).read_text()), (function, file)


def test_its_files_and_links_exist():
    files = re.findall(r"[` ]((?:core|hostsdb|transport|tests|scripts)/[\w/.-]*)", PAGE)
    links = re.findall(r"\]\(([^)#]+)", PAGE)
    assert files and links
    assert [name for name in files + [f"docs/{link}" for link in links] if not (CHECKOUT / name).exists()] == []


def test_the_sizes_of_the_trusted_files_are_about_right():
    rows = re.findall(r"(?m)^\| [^|]+ \| (`[^|]+`) \| ([\d,]+) \|$", PAGE)
    assert rows
    for files, stated in rows:
        lines = sum((CHECKOUT / name).read_text().count("\n") for name in re.findall(r"`([^`]+)`", files))
        assert abs(lines - int(stated.replace(",", ""))) <= lines / 5, (files, lines)
