"""Boots the guest of tests/hosts/lab."""
import sys

from . import guest, tools


def main() -> int:
    tools.add("qemu")
    tools.add("lab")
    linux = tools.tree("linux-6.12")
    return guest.boot(["qemu-system-x86_64", "-cpu", "max"], "ttyS0", linux,
                      guest.shared_root(linux, "/usr/lib/modules"), sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
