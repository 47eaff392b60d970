"""Where the CPU time of a launch and of a new connection goes, sampled by perf."""
import re
import subprocess

from timing import BWRAP, OURS, Command, table
from world.addresses import PUBLIC
from world.load import LOAD, serve_load
from world.machine import fresh_machine
from world.user import User

Kinds = dict[str, str]
PERIOD_US, LAUNCHES, CONNECTIONS = 50, 300, 10000
REST = "The rest"
# A sample counts for the first kind whose pattern matches a frame of its stack.
LAUNCH = {
    "Making the namespaces": r"copy_namespaces|create_new_namespaces|create_user_ns",
    "Starting and ending processes": r"do_exit|kernel_clone|sys_execve",
    "Page faults and mappings": r"exc_page_fault|sys_m(map|unmap|protect)",
    "Mounts": r"sys_(mount|umount|move_mount|open_tree|fs(open|config|mount)|pivot_root)|mntput",
    "Sockets, routes and nftables": r"sys_(socket|send|recv|bind|listen|setsockopt)|sock_close",
    "Loading seccomp filters": r"do_seccomp",
    "Other system calls, mostly on paths": r"do_syscall_64|el0_svc",
}
CONNECTION = {
    "Connecting to the server": r"sys_(socket|connect)",
    "Asking the host's routes, taking the SYN": r"netlink_(sendmsg|recvmsg)",
    "Sending the SYN again, accepting": r"raw_sendmsg|sys_accept4",
    "Relaying the bytes": r"sys_(sendto|recvfrom)",
    "Closing": r"sys_(shutdown|close)|__fput",
    "Waiting for events": r"sys_epoll",
}


def profile(user: User, command: Command, kinds: Kinds, process: str = "") -> dict[str, int]:
    """Microseconds for each kind, in the processes whose names start so."""
    subprocess.run(["perf", "record", "--quiet", "-g", "-e", "cpu-clock", "-c", f"{PERIOD_US}000",
                    "-o", "/tmp/perf.data", "--", "setpriv", f"--reuid={user.uid}",
                    f"--regid={user.gid}", "--clear-groups", *command],
                   env=user.env, cwd=user.workspace, stdout=subprocess.DEVNULL, check=True)
    samples = subprocess.run(["perf", "script", "-i", "/tmp/perf.data", "-F", "comm,ip,sym"],
                             capture_output=True, text=True, check=True).stdout.split("\n\n")
    times = dict.fromkeys([*kinds, REST], 0)
    for sample in samples:
        if sample.strip() and sample.lstrip().startswith(process):
            times[next((kind for kind, pattern in kinds.items() if re.search(pattern, sample)),
                       REST)] += PERIOD_US
    return times | {"All": sum(times.values())}


def main() -> None:
    with fresh_machine() as machine:
        serve_load(machine)
        loop = ["sh", "-ec", f'for _ in $(seq {LAUNCHES}); do "$@" true; done', "sh"]
        bwrap, ours = (profile(machine.dev, [*loop, *prefix], LAUNCH) for prefix in (BWRAP, OURS))
        table(["CPU time of a launch, ms", "bubblewrap", "claude-sandbox"],
              [(kind, *(times[kind] / LAUNCHES / 1000 for times in (bwrap, ours)))
               for kind in ours])
        broker = profile(machine.dev, [*OURS, LOAD, "sequence", PUBLIC, str(CONNECTIONS)],
                         CONNECTION, "sandbox-broker")
        table(["The broker's CPU time for a connection", "µs"],
              [(kind, round(time / CONNECTIONS)) for kind, time in broker.items()])


if __name__ == "__main__":
    main()
