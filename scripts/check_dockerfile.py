"""Checks the Dockerfile without a Docker engine: lints it, then replays its steps in a folder.

Each stage gets an empty folder for its root and an environment without this checkout's packages.
The Python that runs this script stands in for the base image's.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent
PATIENT = {
    **{"age": 55, "size_mm": 25, "nodes": 2, "grade": 3, "er": "positive", "pr": "positive"},
    **{"at_years": 5, "horizon_years": 5, "relapse_years": [2]},
}


def instructions():
    text = re.sub(r"(?m)^#.*\n|\\\n", "", (ROOT / "Dockerfile").read_text())
    return [line.split(maxsplit=1) for line in text.splitlines() if line.strip()]


def copy_context(target):
    """What `.dockerignore` lets through. It must leave out everything that it does not name."""
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[:1] != "#"]
    assert rules[0] == "*", ".dockerignore must start by leaving out everything"
    for rule in rules[1:]:
        if rule.startswith("!"):
            for path in ROOT.glob(rule[1:]):
                copy(path, target / path.relative_to(ROOT))
        else:
            for path in list(target.glob(rule)):
                shutil.rmtree(path)


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)


@dataclass
class Stage:
    root: Path
    environment: dict
    workdir: str = "/"
    settings: dict = field(default_factory=dict)

    def path(self, name):
        return self.root / Path(self.workdir, name).relative_to("/")

    def rooted(self, text):
        return re.sub(r"(?<![\w.:/])/(?=opt/)", f"{self.root}/", text)


def replay(folder):
    """The last stage. All stages are built at one path, as all are built at / in Docker."""
    copy_context(folder / "context")
    (folder / "bin").mkdir()
    (folder / "bin" / "python").symlink_to(Path(sys.executable).resolve())
    base = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    base["PATH"] = f"{folder / 'bin'}:{os.defpath}"
    stage = name = None
    for word, rest in instructions():
        if word == "FROM":
            if stage:
                stage.root.rename(folder / name)
            stage, name = Stage(folder / "root", dict(base)), rest.split()[-1]
            stage.root.mkdir()
        elif word == "WORKDIR":
            stage.workdir = rest
            stage.path(".").mkdir()
        elif word == "COPY":
            *sources, target = rest.split()
            origin = sources.pop(0)[len("--from=") :] if "--from=" in rest else "context"
            for source in sources:
                inside = Path(source).name if target.endswith("/") else ""
                copy(folder / origin / source.lstrip("/"), stage.path(target) / inside)
        elif word == "RUN":
            command = stage.rooted(rest)
            subprocess.run(
                command, shell=True, check=True, cwd=stage.path("."), env=stage.environment
            )
        elif word == "ENV":
            for variable, value in (pair.split("=", 1) for pair in shlex.split(rest)):
                value = Template(stage.rooted(value)).substitute(stage.environment)
                stage.environment[variable] = value
        elif word in ("USER", "EXPOSE", "HEALTHCHECK", "ENTRYPOINT", "CMD"):
            stage.settings[word] = rest
        else:
            sys.exit(f"This script cannot replay {word}.")
    shutil.rmtree(folder / "build")
    return stage


def run_image(stage):
    settings = stage.settings
    assert int(settings["USER"].split(":")[0]) != 0, "the image must not run as root"
    command = json.loads(settings["ENTRYPOINT"]) + json.loads(settings["CMD"])
    health = json.loads(settings["HEALTHCHECK"].partition("CMD")[2])
    # The host and port are the only settings changed, so that the check opens nothing to others.
    environment = stage.environment | {"PROGNOSA_HOST": "127.0.0.1", "PROGNOSA_PORT": "0"}
    where = {"cwd": stage.root, "env": environment, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **where) as service:
        try:
            first = service.stderr.readline()
            assert '"listening"' in first, first + service.stderr.read()
            url = json.loads(first)["url"]
            environment["PROGNOSA_PORT"] = url.rstrip("/").rpartition(":")[2]
            subprocess.run(health, check=True, **where)
            ask(url)
        finally:
            service.terminate()
            service.communicate()
    assert service.returncode == 0, "SIGTERM must end the service cleanly"
    assert subprocess.run(health, **where).returncode == 1, "a stopped service must be unhealthy"


def ask(url):
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open

    def post(operation, body):
        path = f"{url}api/v1/models/breast-relapse/{operation}"
        headers = {"Content-Type": "application/json"}
        return json.load(fetch(urllib.request.Request(path, json.dumps(body).encode(), headers)))

    for page in ("", "calculators/breast-relapse", "docs", "docs/swagger/swagger-ui.css"):
        assert fetch(url + page).read()
    risk = post("predict", PATIENT)["risk"]
    assert 0 < risk < 1
    assert abs(post("batch", [PATIENT])["results"][0]["risk"] - risk) < 1e-6


def main():
    hadolint = shutil.which("hadolint", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    subprocess.run([hadolint or sys.exit("Install hadolint."), ROOT / "Dockerfile"], check=True)
    with TemporaryDirectory() as folder:
        run_image(replay(Path(folder)))
    print(f"The Dockerfile is clean, and its steps work on Python {sys.version.split()[0]}.")


if __name__ == "__main__":
    main()
