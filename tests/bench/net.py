#!/usr/bin/python3
"""The network's speed beside no sandbox and bubblewrap with pasta, and the broker under load.

Runs in the test world, against the world's own far side: tests/bench/run net, or
    tests/world/enter build /usr/bin/python3 tests/bench/net.py [--only speed|load] [--rounds N]
"""
import argparse
import json
import os
import re
import shutil
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from timing import OURS, PASTA, table
from world.addresses import PUBLIC
from world.load import LOAD, serve_load
from world.machine import Machine, fresh_machine

Rows = Iterator[list[str]]
JAIL_RESOLVER = "192.0.0.53"
MEASURES = [("TCP upload, with {} (Gbit/s)", "upload", 500),
            ("TCP download (Gbit/s)", "download", 500),
            ("iperf3 upload, with {} (Gbit/s)", "iperf3", ""),
            ("iperf3 download (Gbit/s)", "iperf3", "--reverse"),
            ("New connections a second, one at a time", "sequence", 2000),
            ("TCP request and reply (µs)", "tcp", 250), ("UDP round trip (µs)", "udp", 250),
            ("DNS round trip (µs)", "dns", 250)]
TROUBLE = f"""
import socket, time
stalled = [socket.create_connection(("{PUBLIC}", 7004)) for _ in range(50)]
udp = socket.socket(type=socket.SOCK_DGRAM)
query = b"\\1\\1\\1\\0\\0\\1" + bytes(6) + b"\\4dead\\0\\0\\1\\0\\1"
for _ in range(500):
    udp.sendto(query, ("{JAIL_RESOLVER}", 53))
    time.sleep(0.001)
time.sleep(3)  # until every buffer on the way is full
print("ready", flush=True)
time.sleep(60)
"""


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def spread(values: Sequence[float], text: Callable[[float], str]) -> str:
    return f"{text(statistics.median(values))} ({text(min(values))} to {text(max(values))})"


def measure(machine: Machine, wrapper: list[str], mode: str, amount: int | str) -> float | None:
    if mode == "iperf3":
        output, _ = machine.dev.popen("timeout", 20, *wrapper, "iperf3", "--client", PUBLIC,
                                      "--json", "--time", 1, *amount.split(),
                                      env={"TMPDIR": "/dev/shm"}).communicate()
        report = json.loads(output[output.index("{"):]) if "sum_received" in output else None
        return report and report["end"]["sum_received"]["bits_per_second"] / 1e9
    address = JAIL_RESOLVER if mode == "dns" and wrapper == OURS else PUBLIC
    client = machine.dev.popen("timeout", 20, *wrapper, LOAD, mode, address, amount)
    output, errors = client.communicate()
    assert wrapper == PASTA or client.returncode == 0, errors
    figure = re.search(r"^[\d.]+$", output, re.MULTILINE)
    return float(figure[0]) if figure else None


def speed(machine: Machine, rounds: int, word: str) -> Rows:
    """The contenders take turns, so that a busy moment hits them alike."""
    wrappers = [[], OURS] + [PASTA] * bool(shutil.which("pasta") and shutil.which("bwrap"))
    usual = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    # An upload depends on the host's congestion control. Every kernel has Reno.
    for title, mode, amount, congestion in [(*MEASURES[0], "reno"),
                                            *((*row, usual) for row in MEASURES)]:
        if word not in title:
            continue
        machine.near.sysctl("net.ipv4.tcp_congestion_control", congestion)
        samples = [[measure(machine, wrapper, mode, amount) for wrapper in wrappers]
                   for _ in range(rounds)]
        cells = ["failed" if None in column else spread(column, number)
                 for column in zip(*samples)] + ["not installed"]
        ratios = [spread([row[1] / row[other] for row in samples], "{:.2f}".format)
                  if other < len(wrappers) and all(row[other] for row in samples) else "-"
                  for other in (0, 2)]
        yield [title.format(congestion), *cells[:3], *ratios]


class Shell:
    """One sandbox that runs commands in turn, so that its broker can be watched."""

    def __init__(self, machine: Machine) -> None:
        self.process = machine.dev.popen("timeout", 300, *OURS, "bash")
        self.ask("echo")
        broker, = (pid for pid in machine.processes()
                   if Path(f"/proc/{pid}/comm").read_text() == "sandbox-broker\n")
        self.proc = Path(f"/proc/{broker}")

    def ask(self, line: str) -> str:
        print(line and f"{line} || exit", file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, self.process.stderr.read()
        return answer.strip()

    def status(self, key: str) -> int:
        return int(re.search(rf"^{key}:\s*(\d+)", (self.proc / "status").read_text(), re.M)[1])

    def usage(self) -> str:
        time.sleep(0.2)  # the last connection is still closing
        return f"{len(os.listdir(self.proc / 'fd')):,} descriptors, {self.status('RssAnon'):,} kB"

    def close(self) -> None:
        self.process.communicate("")


def many_connections(machine: Machine) -> Rows:
    shell = Shell(machine)
    switches = shell.status("voluntary_ctxt_switches")
    time.sleep(1)
    yield ["Idle for a second",
           f"{shell.usage()}, {shell.status('voluntary_ctxt_switches') - switches} wake-ups"]
    shell.ask(f"{LOAD} sequence {PUBLIC} 10000")
    before = shell.usage()
    rate = float(shell.ask(f"{LOAD} sequence {PUBLIC} 100000"))
    yield ["100,000 connections in sequence",
           f"{number(rate)} a second; {before} before, {shell.usage()} after"]
    limit = re.search(r"open files\s+(\d+)", (shell.proc / "limits").read_text())[1]
    for wanted in 10000, 17000:
        held, reason = shell.ask(f"{LOAD} hold {PUBLIC} {wanted}").split()
        during = shell.usage()
        assert shell.ask("") == "alive"
        time.sleep(1)
        rest = "" if reason == "all" else f", the next got {reason} (ulimit -Hn is {limit})"
        yield [f"{wanted:,} connections at once", f"{int(held):,} opened{rest}, and each still "
               f"worked; {during} then, {shell.usage()} after"]
    shell.close()


def trouble(machine: Machine) -> Rows:
    shell = Shell(machine)

    def figures() -> list[str]:
        return [number(statistics.median(float(shell.ask(f"{LOAD} {words} 250")) for _ in range(5)))
                for words in (f"tcp {PUBLIC}", f"dns {JAIL_RESOLVER}", f"download {PUBLIC}")]
    calm = figures()
    machine.dev.write("trouble.py", TROUBLE)
    assert shell.ask("{ python3 trouble.py & }") == "ready"
    names = "TCP reply (µs)", "DNS (µs)", "download (Gbit/s)"
    yield ["Beside 50 stalled downloads and 500 unanswered look-ups",
           "; ".join(f"{name} {during}, against {before}"
                     for name, before, during in zip(names, calm, figures()))]
    shell.close()


def many_rules(machine: Machine, rounds: int) -> Rows:
    rates: dict[int, list[float]] = {10: [], 10000: []}
    for count in list(rates) * rounds:
        machine.dev.config("allow-domain = live.example", *(
            f"allow-ip = 10.{n // 250}.{n % 250}.0/24" if n % 3 == 0 else
            f"{'allow' if n % 3 == 1 else 'deny'}-domain = *.n{n}.example"
            for n in range(1, count)))
        shell = Shell(machine)
        shell.ask(f"{LOAD} dns {JAIL_RESOLVER} 1")
        rates[count].append(float(shell.ask(f"{LOAD} sequence {PUBLIC} 3000")))
        shell.close()
    machine.dev.config()
    yield ["Connections a second under an allowlist", "; ".join(
        f"{number(statistics.median(rate))} with {count:,} rules" for count, rate in rates.items())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "load"])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--rows", default="", help="only the speeds whose title has this word")
    options = parser.parse_args()
    if options.rounds < 5:
        parser.error("a range needs at least five rounds")
    with fresh_machine() as machine:
        serve_load(machine)
        machine.root.write("/etc/resolv.conf", f"nameserver {PUBLIC}\n")
        with machine.far.inside():
            machine.root.popen("sh", "-c", f"exec iperf3 --server --bind {PUBLIC} >/dev/null")
        if options.only != "load":
            table([f"Network: median and range of {options.rounds} runs", "No sandbox",
                   "claude-sandbox", "bubblewrap + pasta", "Ours / no sandbox", "Ours / pasta"],
                  speed(machine, options.rounds, options.rows))
        if options.only != "speed":
            table(["The broker under load", "Result (memory is the broker's own)"],
                  [*many_connections(machine), *trouble(machine),
                   *many_rules(machine, options.rounds)])


if __name__ == "__main__":
    main()
