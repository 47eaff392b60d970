"""What the filter refuses, by every ABI. With these arguments an allowed call does no harm."""
import ctypes
import platform

import pytest

SECCOMP = ctypes.CDLL("libseccomp.so.2")
SECCOMP.seccomp_arch_resolve_name.restype = ctypes.c_uint32
NEWUSER, TIOCSTI, HIGH = 0x10000000, 0x5412, 1 << 32

# The call, its arguments, and the answer inside.
REFUSED = [
    ("keyctl", [9999], "EPERM"), ("add_key", [], "EPERM"), ("request_key", [], "EPERM"),
    ("bpf", [9999], "EPERM"), ("userfaultfd", [3], "EPERM"),
    ("io_uring_setup", [], "ENOSYS"), ("clone3", [], "ENOSYS"),
    ("ioctl", [99, TIOCSTI], "EPERM"), ("ioctl", [99, HIGH | TIOCSTI], "EPERM"),
    ("ioctl", [99, 0x541C], "EPERM"),
    ("socket", [17, 999], "EAFNOSUPPORT"), ("socket", [40, 999], "EAFNOSUPPORT"),
    ("socket", [HIGH | 15, 999], "EAFNOSUPPORT"), ("socket", [16, 999, 12], "EAFNOSUPPORT"),
    ("unshare", [NEWUSER | 1], "EPERM"), ("clone", [NEWUSER | 0x200], "EPERM"),
    ("setns", [99], "EPERM"), ("mount", [], "EPERM"), ("open_tree", [99], "ENOSYS"),
]


@pytest.fixture(autouse=True)
def rawcall(machine):
    machine.compile("tests/e2e/programs/rawcall.c")


def number(abi, name):
    arch = 0 if abi == "native" else SECCOMP.seccomp_arch_resolve_name(
        {"i386": b"x86"}.get(abi, abi.encode()))
    # For i386, libseccomp gives only the socketcall form of this one.
    if (abi, name) == ("i386", "socket"):
        return 359
    return SECCOMP.seccomp_syscall_resolve_name_arch(arch, name.encode()) & ~0x40000000


def script(abi, calls):
    return "\n".join(f"rawcall {abi} {number(abi, name)} {' '.join(map(str, arguments))}"
                     for name, arguments, *_ in calls)


@pytest.mark.parametrize("abi", ["native", "i386", "x32"])
def test_refused_calls(user, abi):
    if abi != "native" and platform.machine() != "x86_64":
        pytest.skip(f"{abi} is an ABI of x86-64")
    wanted = [answer for *_, answer in REFUSED]
    assert user.sandbox_sh(script(abi, REFUSED)).stdout.split() == wanted
    # A kernel without x32 answers ENOSYS to all of it, and the filter is asked first.
    control = user.sh(script(abi, REFUSED)).stdout.split()
    same = [call for call, answer in zip(REFUSED, control) if answer == call[2] != "ENOSYS"]
    assert len(control) == len(wanted) and [name for name, *_ in same if name != "bpf"] == []


def test_socketcall_makes_no_socket(user):
    if platform.machine() != "x86_64":
        pytest.skip("socketcall belongs to i386")
    assert user.sh("rawcall i386 102 1 0").stdout == "EFAULT\n"
    assert user.sandbox_sh("rawcall i386 102 1; rawcall i386 102 8").stdout == "EAFNOSUPPORT\n" * 2


def test_calls_newer_than_the_table(user):
    if user.sh("rawcall native 467 99").stdout == "ENOSYS\n":
        pytest.skip("this kernel has no open_tree_attr")
    assert user.sandbox_sh("rawcall native 467 99; rawcall native 462").stdout == "ENOSYS\nok\n"


def test_ordinary_calls_stay(user):
    calls = [("socket", [1, 1]), ("socket", [2, 1]), ("socket", [10, 2]), ("socket", [16, 3, 0]),
             ("personality", [0x0040000]), ("ptrace", [0]), ("unshare", [0x400])]
    assert user.sandbox_sh(script("native", calls)).stdout == "ok\n" * len(calls)


def test_root_cannot_leave_a_setuid_file(root):
    calls = [("fchmodat", [-100, "file", "04755"]), ("openat", [-100, "new", "0101", "04755"]),
             ("mknodat", [-100, "node", "0104755"])]
    root.write("file")
    tries = script("native", calls)
    assert root.sandbox_sh(tries + "\nrawcall native 452 -100 file 04755").stdout.split() == [
        "EPERM", "EPERM", "EPERM", "ENOSYS"]
    assert root.sh("find . -perm -4000").stdout == ""
    root.sandbox("chmod", "755", "file", check=True)
    assert len(root.sh(f"({tries}) >/dev/null; find . -perm -4000").stdout.split()) == 3


def test_nested_namespaces_are_a_choice(dev):
    nest = ("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true")
    assert dev.sandbox(*nest).returncode == 1
    dev.config("nested-namespaces = on")
    dev.sandbox(*nest, check=True)
    # What is read-only stays so.
    assert dev.sandbox("unshare", "-Urm", "mount", "-o", "remount,bind,rw", "/usr").returncode != 0
