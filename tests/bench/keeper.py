#!/usr/bin/python3
"""What the keeper costs: a launch, a request, an event's delay, and 1 GiB in each direction."""
import contextlib
import os
import re
import statistics
import time
from functools import partial
from pathlib import Path

from timing import OURS, as_user, medians, run_ms, table
from world.addresses import PUBLIC
from world.authority import Authority
from world.machine import Machine, fresh_machine
from world.network import HttpHandler

HOST, REAL, GIB, ROUNDS = "public.example", "a-made-up-value", 1 << 30, 5
KEPT = {"TOKEN": REAL, "CLAUDE_SANDBOX_SECRETS": f"TOKEN {HOST}"}
CLIENT = f"""
import os, socket, ssl, statistics, sys, time
peer = ssl.create_default_context().wrap_socket(socket.create_connection(("{HOST}", 443)),
                                                server_hostname="{HOST}")
lines, delays = peer.makefile("rb"), []
def send(path):
    peer.sendall(f"GET /{{path}} HTTP/1.1\\r\\nHost: {HOST}\\r\\n"
                 f"X-Api-Key: {{os.environ['TOKEN']}}\\r\\n\\r\\n".encode())
    while lines.readline() != b"\\r\\n":
        pass
if sys.argv[1] == "events":
    send("events")
    delays = [-float(lines.readline()[6:]) + time.monotonic() for _ in range(100)]
for _ in range(0 if delays else 1000):
    start = time.monotonic()
    send("empty")
    delays.append(time.monotonic() - start)
print(statistics.median(delays) * 1000)
"""
CURL = f'curl -fsS -o /dev/null -H Expect: -H "X-Api-Key: $TOKEN" https://{HOST}/big'
MEASURES = {
    "A request on an open connection (ms)": ["python3", "-c", CLIENT, "requests"],
    "From the server's event to the client (ms)": ["python3", "-c", CLIENT, "events"],
    "A 1 GiB download (MB/s)": ["sh", "-c", f"{CURL} -w %{{speed_download}}e-6"],
    "A 1 GiB upload (MB/s)": ["sh", "-c", f"{CURL} -T big -w %{{speed_upload}}e-6"],
}


class Site(HttpHandler):
    disable_nagle_algorithm = True
    peaks: list[int] = []

    def do_GET(self) -> None:
        assert self.headers["X-Api-Key"] == REAL
        size = {"/empty": 0, "/big": GIB}.get(self.path)
        length = "" if size is None else f"Content-Length: {size}\r\n"
        self.wfile.write(f"HTTP/1.1 200 OK\r\n{length}\r\n".encode())
        block = bytes(1 << 20) if size else b""
        for _ in range((size or 0) >> 20):
            self.wfile.write(block)
        for _ in range(100 if size is None else 0):
            time.sleep(0.005)
            self.wfile.write(f"data: {time.monotonic()}\n".encode())

    def do_PUT(self) -> None:
        block = bytearray(1 << 20)
        assert sum(self.rfile.readinto(block) for _ in range(GIB >> 20)) == GIB
        for status in Path("/proc").glob("[0-9]*/status"):
            if found := re.search(r"sandbox-keeper\n.*VmHWM:\s+(\d+)", status.read_text(), re.S):
                self.peaks.append(int(found[1]))
        self.reply("")


def launch() -> None:
    times = medians({"plain": lambda: run_ms([*OURS, "true"]),
                     "kept": lambda: run_ms([*OURS, "true"], KEPT)}, 60, 0.03)
    table(["Launch and exit of `true` (ms)", "Without a secret", "With one", "Difference"],
          [("", times["plain"], times["kept"], times["kept"] - times["plain"])])
    agent = ["claude-sandbox", "run", "--agent", "claude", "--", "true"]
    times = medians({side: partial(run_ms, agent, {"CLAUDE_SANDBOX_CREDENTIALS": side})
                     for side in ("inside", "outside")}, 60, 0.03)
    table(["The same with an agent's state (ms)", "Credentials inside", "Outside", "Difference"],
          [("", times["inside"], times["outside"], times["outside"] - times["inside"])])


def traffic(machine: Machine) -> None:
    rows = []
    for title, command in MEASURES.items():
        with contextlib.redirect_stdout(None):  # run() prints each result
            samples = [[float(machine.dev.run(*wrapper, *command, env=KEPT, check=True).stdout)
                        for wrapper in ([], OURS)] for _ in range(ROUNDS)]
        direct, kept = map(statistics.median, zip(*samples))
        rows.append((title, direct, kept, kept - direct, kept / direct))
    table([f"Median of {ROUNDS}", "No sandbox", "Through the keeper", "Difference", "Ratio"], rows)
    print(f"The keeper's peak memory during an upload: {max(Site.peaks) / 1024:.1f} MiB")


def main() -> None:
    with fresh_machine() as machine:
        authority = Authority()
        with open("/etc/ssl/certs/ca-certificates.crt", "a") as bundle:
            bundle.write(authority.file.read_text())
        machine.far.http(PUBLIC, 443, Site, authority.server(HOST))
        os.truncate(machine.dev.write("big"), GIB)
        as_user(machine.dev, launch)
        traffic(machine)


if __name__ == "__main__":
    main()
