"""The layer that lies over the real root: it hides that machine's own files and adds ours."""
import os
import stat
import subprocess
from pathlib import Path

from . import addresses

ORDINARY_USER, ORDINARY_ID = "dev", 1000

# Of the top level, only the system shows through.
SHOWN = {"bin", "etc", "lib", "lib32", "lib64", "libx32", "sbin", "usr", "var"}
EMPTIED = """
    etc/environment.d etc/ssl/private etc/sudoers.d home media mnt opt srv usr/local var/backups
    var/cache var/log var/mail var/spool usr/libexec/claude-sandbox""".split()
REMOVED = """
    etc/claude* etc/codex etc/environment etc/gitconfig etc/npmrc etc/pip.conf etc/wgetrc
    etc/apt/auth.conf* etc/ssh/ssh_host_* etc/passwd- etc/shadow- etc/gshadow* etc/krb5.keytab
    usr/bin/claude* usr/bin/codex usr/bin/pi usr/lib/node_modules/@* var/lib/claude-sandbox
    usr/etc/npmrc usr/lib/node_modules/npm/npmrc""".split()


def _make_parents(host: Path, layer: Path, name: Path) -> None:
    for parent in reversed(name.parents):
        (layer / parent).mkdir(exist_ok=True)
        if (host / parent).exists():
            (layer / parent).chmod(stat.S_IMODE((host / parent).stat().st_mode))


def _system_entries(path: Path) -> list[str]:
    lines = path.read_text().splitlines()
    return [line for line in lines if not 1000 <= int(line.split(":")[2]) < 65534]


def _etc(host: Path) -> dict[str, list[str]]:
    user, number = ORDINARY_USER, ORDINARY_ID
    accounts = _system_entries(host / "etc/passwd")
    accounts.append(f"{user}:x:{number}:{number}::/home/{user}:/bin/bash")
    return {
        "passwd": accounts,
        "group": _system_entries(host / "etc/group") + [f"{user}:x:{number}:"],
        "shadow": [line.split(":")[0] + ":*:19000::::::" for line in accounts],
        "subuid": [f"{user}:100000:65536"],
        "subgid": [f"{user}:100000:65536"],
        "hostname": ["world"],
        "hosts": ["127.0.0.1 localhost", "::1 localhost", "127.0.1.1 world"],
        "resolv.conf": [f"nameserver {addresses.RESOLVER}"],
        "nsswitch.conf": ["passwd: files", "group: files", "shadow: files", "hosts: files dns"],
    }


def cover(host: Path, layer: Path) -> None:
    """Adds to the layer what hides the host's own files. What the layer has already stays."""
    for name in [*EMPTIED, *(f"usr/local/{name}" for name in ("bin", "lib", "sbin", "share"))]:
        _make_parents(host, layer, Path(name))
        (layer / name).mkdir(exist_ok=True)
    hidden = [path for path in host.iterdir() if path.name not in SHOWN]
    hidden += [path for pattern in REMOVED for path in host.glob(pattern)]
    for name in [*map(Path, EMPTIED), *(path.relative_to(host) for path in hidden)]:
        _make_parents(host, layer, name)
        if (layer / name).is_dir():
            os.setxattr(layer / name, "trusted.overlay.opaque", b"y")
        elif not (layer / name).exists():
            os.mknod(layer / name, stat.S_IFCHR, 0)  # overlayfs reads device 0 as "deleted"


def build_layer(host: Path, layer: Path, build: Path) -> None:
    """Fills `layer`, which must be on a tmpfs, with the product from `build` and our own /etc."""
    subprocess.run(["cmake", "--install", build], env={**os.environ, "DESTDIR": str(layer)},
                   stdout=subprocess.DEVNULL, check=True)
    cover(host, layer)
    for file, lines in _etc(host).items():
        (layer / "etc" / file).write_text("\n".join(lines) + "\n")
    (layer / "etc/shadow").chmod(0o600)
