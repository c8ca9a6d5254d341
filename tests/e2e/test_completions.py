"""Tab, pressed in real shells on a terminal."""

import pytest

from lab import CHECKOUT, MARK

# Each loads the script, and has Ctrl-T show the line as it stands between << and >>, and then empty it.
SHELLS = {
    "bash": (["bash", "--rcfile", "/home/op/rc"], "/home/op/rc", """. ~/scripts/fleetgate
        bind -x '"\\C-t": echo "<<$READLINE_LINE>>"; READLINE_LINE='; PS1='ready$ '"""),
    "zsh": (["zsh", "-d"], "/home/op/.zshrc", """fpath=(~/scripts $fpath); autoload -U compinit; compinit -uD
        show() { print -r "<<$BUFFER>>"; BUFFER= }; zle -N show; bindkey -e '^T' show; PS1='ready$ '"""),
    "fish": (["fish", "--no-config", "-C", "source ~/rc"], "/home/op/rc", """source ~/scripts/fleetgate.fish
        bind \\ct 'echo "<<$(commandline)>>"; commandline ""'; function fish_prompt; echo 'ready$ '; end"""),
}
SCRIPTS = {"bash": "fleetgate", "zsh": "_fleetgate", "fish": "fleetgate.fish"}

# What is typed, and what Tab adds.
CASES = [
    ("sta", "tus"), ("help canc", "el"), ("--socket /x doc", "tor"), ("--ssh-c", "onfig"), ("run --no-p", "rivilege"),
    ("run -H data", "base"), ("run -H @fr", "ont"), ("run --host=@fr", "ont"), ("run -H database,@fr", "ont"),
    ("run -H ops@gate:2", "222"), ("run -H web1", "0"), ("doctor @a", "ll"), ("hosts --config ~/other.json sp", "are"),
    ("run --reason 'two words' -H data", "base"), ("run --run-as age", "nt"), ("audit ve", "rify"),
    ("run -- mktem", "p"), ("run -- ls --no-p", ""), ("run --reason data", ""), ("copy oth", "er.json"),
    ("--config=oth", "er.json"), ("copy other.json @fr", "ont:"), ("wait upg", "rade-7"), ("cancel odd", ""),
]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_knows_subcommands_options_hosts_groups_and_jobs(lab, shell):
    desk = lab.operator
    argv, startup, settings = SHELLS[shell]
    desk.write(f"/home/op/scripts/{SCRIPTS[shell]}",
               (CHECKOUT / f"packaging/completions/fleetgate.{shell}").read_text(), owner="op")
    desk.write(startup, settings + "\n", owner="op")
    desk.write("/home/op/other.json", '{"hosts": {"spare": {}}}', owner="op")
    desk.mkdir("/home/op/.local/share/fish/generated_completions", 0o700, "op")  # or fish reads every man page
    lab.hosts_json(hosts={"database": {"description": "primary: $(id)"}, "ops@gate:2222": {}},
                   groups={"front": ["web[08-10]"]})
    console, client = lab.console(), lab.connect()
    for job in ("odd; reboot", "upgrade-7"):
        client.send(id=job, argv=MARK)
    console.prompt()
    client.request(action="ping")

    terminal = lab.terminal(*argv, columns=200)
    terminal.wait_for("ready$")
    lines = []
    for typed, _ in [*CASES, ("run -H '@front,!web1", "")]:
        start = len(terminal.raw)
        terminal.send(f"fleetgate {typed}\t\x14")
        terminal.until(lambda: b">>" in terminal.raw[start:], f"the completion of {typed!r}")
        lines.append(terminal.raw[start:].decode().split("<<fleetgate ")[1].split(">>")[0].rstrip())
    assert lines.pop().rstrip("'") == "run -H '@front,!web10"
    assert lines == [typed + added for typed, added in CASES]
