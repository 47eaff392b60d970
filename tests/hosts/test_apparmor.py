"""Our profile, loaded by `install` into a kernel that enforces AppArmor's userns rule."""
import shutil
from pathlib import Path

from hosts import tools
from world import kernel

# Only Ubuntu's kernel has the sysctl that denies user namespaces to programs without a profile. In
# its place the user runs under this one, which allows all else and lets other profiles attach.
RESTRICTED = """abi <abi/4.0>,
profile restricted flags=(attach_disconnected) {
  capability, network, unix, signal, ptrace, mount, umount, pivot_root,
  /{,**} rwlkm,
  /** pix,
}
"""
AS_ON_UBUNTU = """mount -t tmpfs none /proc/sys/kernel
echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns; exec claude-sandbox "$0" """
LOADED = Path("/sys/kernel/security/apparmor/profiles")


def add_apparmor(root):
    tree = tools.tree("apparmor")
    libraries = next(tree.glob("usr/lib/*-linux-gnu"))
    shutil.copytree(tree / "etc/apparmor.d", "/etc/apparmor.d", dirs_exist_ok=True)
    root.write("/usr/sbin/apparmor_parser",
               f"#!/bin/sh\nexec {next(libraries.glob('ld-linux*'))} --library-path {libraries} "
               f'{tree}/usr/sbin/apparmor_parser --config-file=/dev/null --skip-cache "$@"\n',
               0o755)
    kernel.mount("securityfs", "/sys/kernel/security", "securityfs")


def test_the_profile_lets_the_sandbox_and_nothing_else_make_namespaces(root, dev):
    def restricted(script, **options):
        enter = 'echo exec restricted >/proc/self/attr/apparmor/exec && exec sh -c "$0"'
        return dev.run("sh", "-c", enter, script, **options)

    add_apparmor(root)
    root.run("apparmor_parser", "--replace", root.write("restricted", RESTRICTED), check=True)
    assert "restricted (enforce)" in LOADED.read_text()
    assert restricted("claude-sandbox run -- true").returncode == 125

    root.run("unshare", "--mount", "sh", "-c", AS_ON_UBUNTU, "install", check=True)
    assert dev.run("unshare", "--user", "true").returncode == 0
    assert "Permission denied" in restricted("unshare --user true").stderr
    label = restricted("claude-sandbox run -- cat /proc/self/attr/current", check=True).stdout
    assert label.startswith("claude-sandbox ")
    commit = "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m"
    log = restricted(f"git init -q; {commit} first; claude-sandbox run -- {commit} inside; "
                     "git log --format=%s && claude-sandbox verify >&2", check=True, timeout=120)
    assert log.stdout == "inside\nfirst\n"

    root.run("claude-sandbox", "uninstall", check=True)
    assert "claude-sandbox" not in LOADED.read_text()
