"""Installed away from the checkout, from a clone or from the .deb, the main job runs."""

import contextlib
import os
import shutil
import subprocess

import pytest
from support.daemon import BUILD, ROOT, SANITIZER, Daemon

pytestmark = pytest.mark.skipif(bool(SANITIZER), reason="packages hold the ordinary build")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def make(folder, *arguments):
    own_settings = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return run("make", "-C", folder, *arguments, env=own_settings)


def check_installation(prefix, scratch):
    examples = prefix / "share/doc/flyball/examples"
    with Daemon(scratch, program=prefix / "bin/flyballd") as daemon, contextlib.chdir(scratch):
        env = os.environ | {"FLYBALL_URL": daemon.url, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
        design = ["design", examples / "heater.csv", "--inputs", "power", "--outputs", "temperature", "--json"]
        assert '"certified":true' in run(prefix / "bin/flyball", *design, env=env).replace(" ", "")
        robot = {"task": "custom", "mjcf": (examples / "kangaroo.xml").read_text(), "reward": "qvel[0]"}
        assert daemon.run("ars", env=robot, iterations=1, directions=2)["steps"] > 0

        moved = [f"--define-variable=prefix={prefix}", f"--define-variable=libdir={prefix}/lib"]
        flags = run("pkg-config", "--cflags", "--libs", *moved, "flyball", env=env).split()
        run("cc", examples / "gain.c", *flags, f"-Wl,-rpath,{prefix}/lib", "-o", "gain")
        assert run("./gain", env=env).strip()
    assert len(list(prefix.glob("share/man/man*/flyball*"))) == 2


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy is not a git checkout")
def test_from_a_clone(tmp_path):
    """The clone builds from nothing, unoptimised to be quick, and is gone before the programs run."""
    clone, prefix = tmp_path / "clone", tmp_path / "staged/opt/flyball"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    assert "Certificate  CERTIFIED" in make(clone, "demo", "OPTIMIZE=", "CFLAGS=-O0")
    make(clone, "install", f"DESTDIR={tmp_path}/staged", "PREFIX=/opt/flyball")
    shutil.rmtree(clone)
    check_installation(prefix, tmp_path)
    assert "ExecStart=/opt/flyball/bin/flyballd" in (prefix / "lib/systemd/system/flyball.service").read_text()
    make(ROOT, "uninstall", f"DESTDIR={tmp_path}/staged", "PREFIX=/opt/flyball")
    assert not [path for path in prefix.rglob("*") if not path.is_dir()]


def test_from_the_debian_package(tmp_path):
    make(ROOT, "deb", f"BUILD={BUILD.relative_to(ROOT)}")
    package = max(BUILD.glob("flyball_*.deb"), key=os.path.getmtime)
    assert {"libmicrohttpd12", "libsqlite3-0"} <= set(run("dpkg-deb", "--field", package, "Depends").split())
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    check_installation(tmp_path / "root/usr", tmp_path)
