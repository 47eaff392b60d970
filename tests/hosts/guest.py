"""Boots Debian's kernel on this machine's root and runs pytest there with the given arguments."""
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from world import kernel, root

from . import tools

BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]
VERDICT = "pytest's status in the guest: "
# A PID namespace, so that the tests do not take kernel threads for processes of their own.
JOB = """cd /src
export PATH=/usr/local/bin:/usr/sbin:/usr/bin PYTHONPATH=/src/tests LANG=C.UTF-8
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONDONTWRITEBYTECODE=1 TEST_SLOWNESS=5
export TEST_MISSING_MODULE={missing}
uname -a
unshare --pid --fork --mount-proc sh -c '"$@"; exit' - \\
    /usr/bin/python3 -m pytest -c tests/world/pytest.ini --rootdir=. --color=no -vv {arguments}
echo "{verdict}$?"
exec busybox poweroff -f
"""


def _initramfs(usr: Path, release: str) -> Path:
    tree, archive = Path("/run/initramfs"), Path("/run/initramfs.cpio")
    (tree / "bin").mkdir(parents=True)
    shutil.copy(usr / "bin/busybox", tree / "bin")
    shutil.copy(root.SOURCE / "tests/hosts/guest-init", tree / "init")
    subprocess.run(["depmod", "--basedir", usr, release], check=True)
    needed = subprocess.check_output(["modprobe", "--dirname", usr, "--set-version", release,
                                      "--show-depends", "--all", *BOOT_MODULES], text=True)
    files = {Path(line.split()[1]).relative_to(usr) for line in needed.splitlines()
             if line.startswith("insmod")}
    lists = [f"lib/modules/{release}/modules.{kind}" for kind in ("dep", "builtin")]
    subprocess.run(["cp", "--parents", *lists, *files, tree], cwd=usr, check=True)
    subprocess.run(f"find . | busybox cpio -o -H newc >{archive}", shell=True, cwd=tree, check=True)
    return archive


def shared_root(packages: Path, folder: str) -> Path:
    """Mounts the guest's root: this one without /proc and the like, and one folder replaced."""
    share = Path("/run/share")
    kernel.mount("", "/", flags=kernel.MS_REC | kernel.MS_PRIVATE)
    for name in ("/", root.SOURCE, root.BUILD, root.CACHE):
        kernel.bind(name, f"{share}{name}")
    kernel.overlay([Path(f"{packages}{folder}")], Path("/run/replaced"), Path(f"{share}{folder}"))
    return share


def boot(qemu: list[str], console: str, packages: Path, share: Path, arguments: list[str],
         missing: str = "") -> int:
    """Boots the kernel among the packages, runs pytest with the arguments and gives its status."""
    image, = packages.glob("boot/vmlinuz-*")
    for module in (share / "usr/lib/modules").rglob(f"{missing}.ko*") if missing else ():
        module.unlink()
    initramfs = _initramfs(share / "usr", image.name.removeprefix("vmlinuz-"))
    (share / "etc/guest-job").write_text(
        JOB.format(arguments=shlex.join(arguments), verdict=VERDICT, missing=missing))
    guest = subprocess.Popen(
        [*qemu, "-accel", "tcg", "-m", "3G", "-smp", "2", "-nodefaults", "-nic", "none",
         "-display", "none", "-serial", "stdio", "-no-reboot", "-kernel", image,
         "-initrd", initramfs, "-append", f"console={console} loglevel=3 panic=-1 mitigations=off",
         "-virtfs", f"local,path={share},mount_tag=root,security_model=passthrough,"
                    "readonly=on,multidevs=remap"],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace")
    status = 1
    for line in guest.stdout:
        print(line, end="", flush=True)
        if line.startswith(VERDICT):
            status = int(line.removeprefix(VERDICT))
    return status


def main() -> int:
    tools.add("qemu")
    linux = tools.tree("linux")
    arguments, missing = sys.argv[1:], ""
    if arguments[0] == "--without":
        _, missing, *arguments = arguments
    return boot(["qemu-system-x86_64", "-cpu", "max"], "ttyS0", linux,
                shared_root(linux, "/usr/lib/modules"), arguments, missing)


if __name__ == "__main__":
    sys.exit(main())
