"""--help, the man pages and the manual's commands, each checked against what the programs take."""

import json
import re
import shlex
import subprocess

import pytest

from lab import BUILD, CHECKOUT

PAGES = {page.name: page for page in [BUILD / "fleetgate.1", *(CHECKOUT / "packaging/man").iterdir()]}


def run(program, *arguments):
    return subprocess.run([BUILD / program, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL)


def squeezed(text):
    return "".join(text.split())


def rendered(page):
    man = subprocess.run(["groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n", PAGES[page]],
                         capture_output=True, text=True, check=True)
    assert man.stderr == ""
    return man.stdout


def section(text, title):
    return re.search(rf"^{title}:\n(.*?)(\n\n|\Z)", text, re.M | re.S)[1]


def subcommands():
    return re.findall(r"^  (\S+)", section(run("fleetgate", "--help").stdout, "Subcommands"), re.M)


def assert_parses(line):
    """With --help as the first option, the others are still checked, and nothing runs."""
    words = shlex.split(line)[1:]
    first = 1 if words and not words[0].startswith("-") else 0
    result = run("fleetgate", *words[:first], "--help", *words[first:])
    assert (result.returncode, result.stderr) == (0, "") and result.stdout.startswith("Usage:"), line


def test_every_subcommand_has_help_and_examples_that_the_man_page_repeats():
    assert set(subcommands()) >= {"mcp", "run", "copy", "status", "wait", "cancel", "hosts", "deploy", "doctor",
                                  "audit", "secret-run", "install-broker", "secret-allow"}
    page = squeezed(rendered("fleetgate.1"))
    for name in [[], *([name] for name in subcommands())]:
        text = run("fleetgate", *name, "--help").stdout
        assert text.startswith(" ".join(["Usage: fleetgate", *name])) and text == run("fleetgate", "help", *name).stdout
        assert max(map(len, text.split("Examples:")[0].splitlines())) <= 80
        assert squeezed(text.split("\n\n")[1]) in page
        for option in re.split(r"\n(?=  -)", section(text, "Options")):
            assert squeezed(option) in page
        examples = re.findall(r"^  ([^#].*)", section(text, "Examples"), re.M)
        assert examples
        for example in examples:
            assert squeezed(example) in page
            if example.startswith("fleetgate"):
                assert_parses(example.split(" | ")[0])


def test_the_commands_in_the_manuals_text_are_valid():
    text = "".join(page.read_text() for page in [CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")])
    lines = set(re.findall(r"`(fleetgate [^`]*)`", text))
    assert len(lines) > 10
    for line in lines:
        assert_parses(line)
    assert [name for name in subcommands() if f"`{name}" not in (CHECKOUT / "docs/command-line.md").read_text()] == []


def test_the_gates_and_brokers_pages_have_their_options():
    options = re.compile(r"--[a-z]+")
    assert set(options.findall(rendered("fleetgated.1"))) == set(options.findall(run("fleetgated", "--help").stdout))
    assert "--version" in rendered("fleetgate-broker.8") and run("fleetgate-broker", "--version").returncode == 0


def test_the_page_of_hosts_json_has_every_key_and_an_example_that_works(tmp_path):
    page, path = rendered("hosts.json.5"), tmp_path / "hosts.json"
    path.touch(0o600)
    documented = set(re.findall(r"^\.BR? (.*)", PAGES["hosts.json.5"].read_text(), re.M))
    documented = set(re.findall(r"\w+", " ".join(documented)))
    for wrong in ({"?": 1}, {"hosts": {"db1": {"?": 1}}}, {"policy": {"?": 1}}):
        path.write_text(json.dumps(wrong))
        refusal = run("fleetgate", "hosts", "--config", path).stderr + run("fleetgated", "--policy", "--config",
                                                                           path).stdout
        keys = re.split(", | and ", re.search(r"the (?:fields here|keys|sections) are ([\w, ]+)", refusal)[1])
        assert len(keys) >= 3 and set(keys) <= documented
    path.write_text(re.search(r"EXAMPLES(.*)SEE ALSO", page, re.S)[1])
    assert run("fleetgate", "hosts", "--config", path, "--fold", "@prod").stdout == "web[01-20],db1\n"


def test_the_programs_tell_one_version():
    version = re.fullmatch(r"fleetgate (\d+\.\d+\.\d+)\n", run("fleetgate", "--version").stdout)[1]
    assert run("fleetgated", "--version").stdout == f"fleetgated {version}\n" and version in rendered("fleetgate.1")


@pytest.mark.parametrize("line, answer", [
    ("stauts", "did you mean 'status'?"), ("doc", "did you mean 'doctor'?"), ("help rnu", "did you mean 'run'?"),
    ("version", "did you mean '--version'?"), ("frobnicate", "unknown subcommand 'frobnicate'\n"),
    ("run --hosts a id", "did you mean --host?"), ("run --no-privileged id", "did you mean --no-privilege?"),
    ("run --frobnicate=1 id", "unknown option --frobnicate\n"), ("--client x hosts", "a subcommand comes before")])
def test_a_slip_is_wrong_usage_with_a_suggestion(line, answer):
    result = run("fleetgate", *line.split())
    assert (result.returncode, result.stdout) == (2, "") and answer in result.stderr and "--help" in result.stderr
