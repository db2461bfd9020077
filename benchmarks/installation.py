"""Install the last commit as users would, make the install read-only, and run its main commands.

python benchmarks/installation.py wheel=python3.11 git=python3.14

Each pair makes a new environment outside the checkout, from a wheel or from a git+file URL.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHECKS = {
    "demo --decisions 5000 --replications 2": lambda x: x["accuracy"] > 0.8,
    "evaluate --policy fifo --policy pretrained --replications 2": lambda x: (
        x["summary"]["pretrained"]["versus"]["cost"]["mean"] < 0
    ),
    "solve ta01 --policy pretrained": lambda x: 0 <= x[0]["gap"] < 15,
    "efficiency predict ta01": lambda x: x[0]["interval"][0] <= 1231 <= x[0]["interval"][1],
}


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def check(way, python, folder):
    environment, home, source = folder / "environment", folder / "home", f"git+{ROOT.as_uri()}"
    run(python, "-m", "venv", environment)
    pip = environment / "bin/pip"
    if way == "wheel":
        run(pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, source)
        (source,) = folder.glob("*.whl")
    run(pip, "install", "--quiet", "--constraint", ROOT / "constraints.txt", source, cwd=folder)
    home.mkdir()
    run("chmod", "-R", "a-w", environment)
    # Root writes anywhere, unless it gives that right up.
    user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert subprocess.run([*user, "touch", environment / "x"], capture_output=True).returncode
    variables = {"PATH": os.environ["PATH"], "HOME": str(home)}
    print(way, run(environment / "bin/python", "--version").strip())
    for line, holds in CHECKS.items():
        begun, command = time.perf_counter(), [environment / "bin/fabdispatch", *line.split()]
        printed = run(*user, *command, "--json", cwd=home, env=variables, stderr=subprocess.DEVNULL)
        assert holds(json.loads(printed)), line
        print(f"  {line}: {time.perf_counter() - begun:.0f} s", flush=True)


if __name__ == "__main__":
    for pair in sys.argv[1:] or [f"wheel={sys.executable}", f"git={sys.executable}"]:
        with tempfile.TemporaryDirectory() as name:
            check(*pair.split("=", 1), Path(name))
