"""A Raspberry Pi 4's processor in qemu, with Debian's Python and this working tree installed."""

import shlex
import shutil
import subprocess
import sys

from benchmarks.programs import ROOT

FOLDER = ROOT / "build" / "arm"
QEMU = "qemu-aarch64-static"
PYTHON = "3.11"
"""Debian 12's, as on Raspberry Pi OS."""
NEWEST_GLIBC = 36
# onnxruntime chooses its instructions by this file, and crashes on the host's.
CPUINFO = """\
processor\t: 0
BogoMIPS\t: 108.00
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3

"""


def arm_python():
    """Return a program that can be run like `python`."""
    if not (shutil.which(QEMU) and shutil.which("apt-get")):
        raise SystemExit("make arm needs Debian 12, and: apt-get install qemu-user-static")
    root, packages, python = FOLDER / "root", FOLDER / "packages", FOLDER / "python"
    if not (cpuinfo := root / "proc" / "cpuinfo").exists():
        _unpack_debian(root)
        cpuinfo.parent.mkdir(exist_ok=True)
        cpuinfo.write_text(CPUINFO)
    _install(packages)
    command = ["env", f"PYTHONHOME={root}/usr", f"PYTHONPATH={packages}", "PYTHONSAFEPATH=1", QEMU]
    # With -0, a process that Python starts through sys.executable is emulated too.
    command += ["-cpu", "cortex-a72", "-L", root, "-0", python, root / f"usr/bin/python{PYTHON}"]
    python.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    python.chmod(0o755)
    return python


def _unpack_debian(root):
    """apt gets lists and a cache of its own, so this changes nothing on the host."""
    apt = FOLDER / "apt"
    for folder in ("lists", "archives"):
        (apt / folder / "partial").mkdir(parents=True, exist_ok=True)
    (apt / "status").touch()
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Install-Recommends": "false",
        "Dir::State": apt,
        "Dir::State::status": apt / "status",
        "Dir::Cache": apt,
    }
    command = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())]
    subprocess.run([*command, "update"], check=True)
    wanted = f"python{PYTHON}", "libstdc++6"
    subprocess.run([*command, "install", "--download-only", *wanted], check=True)
    for package in (apt / "archives").glob("*.deb"):
        subprocess.run(["dpkg", "-x", package, root], check=True)


def _install(packages):
    shutil.rmtree(packages, ignore_errors=True)
    platforms = ["manylinux2014", *(f"manylinux_2_{n}" for n in range(17, NEWEST_GLIBC + 1))]
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--target", packages]
    command += ["--only-binary=:all:", f"--python-version={PYTHON}"]
    command += [f"--platform={platform}_aarch64" for platform in platforms]
    subprocess.run([*command, "-c", ROOT / "constraints.txt", ROOT], check=True)
