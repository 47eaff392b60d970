"""A package registry on the far side, and a project for each package manager that uses it.

npm, pip and cargo each return the registry's files and the command that installs from it.
"""
import io
import json
import tarfile
import zipfile
from hashlib import sha256
from pathlib import Path

from world.addresses import PUBLIC
from world.network import HttpHandler


def on_path(user, *folders):
    user.env["PATH"] = ":".join([*(str(user.path(folder)) for folder in folders), user.env["PATH"]])


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(text), 1700000000
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def wheel():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as files:
        files.writestr("demo.py", "def main(): print('demo')")
        for name, text in {
                "METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n", "RECORD": "",
                "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                "entry_points.txt": "[console_scripts]\ndemo = demo:main\n"}.items():
            files.writestr(f"demo-1.0.dist-info/{name}", text)
    return packed.getvalue()


def serve(far, ca, files):
    """A registry at https://public.example; returns the paths that were fetched."""
    fetched = []

    class Registry(HttpHandler):
        def do_GET(self):
            fetched.append(self.path)
            body = files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "max-age=3600")
            self.send_header("Date", self.date_time_string())
            self.end_headers()
            self.wfile.write(body)
    far.http(PUBLIC, 443, Registry, tls=ca.server("public.example"))
    return fetched


def company_ca(user, ca, *names):
    certificate = user.write("~/certs/company.pem", Path(ca.file).read_bytes())
    user.env.update(dict.fromkeys(names, str(certificate)))


def npm(user):
    package = {"name": "demo", "version": "1.0.0"}
    files = {"/demo.tgz": archive({"package/package.json": json.dumps(package)})}
    user.write("package.json", "{}")
    user.write(".npmrc", "registry=https://public.example\nupdate-notifier=false\naudit=false\n")
    on_path(user, "/cache/node/bin")
    return files, "npm install https://public.example/demo.tgz && rm -r node_modules/demo"


def pip(user):
    url = "https://public.example/demo-1.0-py3-none-any.whl"
    return ({"/demo-1.0-py3-none-any.whl": wheel()},
            f"pip install --disable-pip-version-check --target lib {url} && rm -r lib")


def cargo(user):
    crate = archive({"demo-1.0.0/Cargo.toml": '[package]\nname = "demo"\nversion = "1.0.0"\n',
                     "demo-1.0.0/src/lib.rs": "pub fn f() {}"})
    user.write("index/config.json", '{"dl": "https://public.example/{crate}.crate"}')
    user.write("index/de/mo/demo", json.dumps({"name": "demo", "vers": "1.0.0", "deps": [],
                                               "features": {}, "cksum": sha256(crate).hexdigest()}))
    user.sh("cd index; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a")
    user.write(".cargo/config.toml", f'[registries.own]\nindex = "file://{user.path("index")}"\n')
    user.write("Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\n'
               '[dependencies]\ndemo = { version = "1", registry = "own" }\n')
    user.write("src/lib.rs", "extern crate demo;")
    return {"/demo.crate": crate}, "cargo build && rm -r target"
