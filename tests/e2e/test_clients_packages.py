"""Package managers, each with its preset and nothing else, against nginx with a registry's layout."""
import gzip
import hashlib
import json

import pytest

from clients import CONDA, run_cleanly, run_client, slow
from lab.registries import site, tarball, wheel, zipped
from npm_project import NPM, NPM_PACKAGES, set_up_npm_project


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@slow
def test_npm_installs(lab):
    set_up_npm_project(lab)
    count = "Object.keys(require('./package.json').dependencies).reduce((sum, name) => sum + require(name).one, 0)"
    output = run_cleanly(lab, f'npm install --registry https://{NPM} >&2 && node -p "{count}"', "--write",
                         "--use", f"npm={NPM}")
    assert int(output) == len(NPM_PACKAGES)


@slow
def test_npm_cannot_publish_and_says_why(lab):
    registry = set_up_npm_project(lab)
    task = run_client(lab, f"npm publish --registry https://{NPM} --//{NPM}/:_authToken=made-up", "--use", f"npm={NPM}")
    assert task.status == 1
    assert task.events("request", method="PUT", reason="not-allowed")
    assert not (registry / "app").exists()


@slow
@pytest.mark.parametrize("install", [
    pytest.param("/usr/bin/python3 -m pip install", id="pip"),
    pytest.param(f"{CONDA}/bin/uv pip install --python /usr/bin/python3", id="uv"),
])
def test_a_python_package_is_installed(lab, install):
    name, data = wheel("thing", {"thing.py": "print('installed')"})
    link = f'<!doctype html><a href="https://files.pythonhosted.org/packages/{name}#sha256={sha256(data)}">{name}</a>'
    site(lab, "pypi.org", {"simple/thing/index.html": link})
    site(lab, "files.pythonhosted.org", {f"packages/{name}": data})
    output = run_cleanly(lab, f"{install} --target ~/lib thing >&2 && python3 ~/lib/thing.py", "--use", "pypi")
    assert output == "installed\n"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_apt_updates_and_downloads(lab, scheme):
    mirror, names = "apt.example.com", ["g++", *(f"part{number}" for number in range(20))]
    files = {f"pool/{name}_1_all.deb": name.encode() * 20000 for name in names}
    index = "\n".join(f"Package: {name}\nVersion: 1\nArchitecture: all\nFilename: {path}\nSize: {len(package)}\n"
                      f"SHA256: {sha256(package)}\n" for name, (path, package) in zip(names, files.items()))
    site(lab, mirror, {**files, "Packages.gz": gzip.compress(index.encode())})
    lab.write("sources.list", f"deb [trusted=yes] {scheme}://{mirror}/ ./\n")
    lab.write("apt.conf", f"""
        Dir::Etc "{lab.work}"; Dir::State "{lab.work}"; Dir::State::status "/dev/null"; Dir::Cache "{lab.work}";""")
    script = f"mkdir -p lists/partial && apt-get update && apt-get download {' '.join(names)}"
    run_cleanly(lab, script, "--write", "--env", "APT_CONFIG=apt.conf", "--use", f"apt={mirror}")
    assert {f"pool/{file.name}": file.read_bytes() for file in lab.work.glob("*.deb")} == files


@slow
def test_go_gets_a_module(lab):
    module, versions = "github.com/Acme/thing", "github.com/!acme/thing/@v"
    definition = f"module {module}\n"
    site(lab, "proxy.golang.org", {
        f"{versions}/list": "v1.0.0\n", f"{versions}/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{versions}/v1.0.0.mod": definition, f"{versions}/v1.0.0.zip": zipped({
            f"{module}@v1.0.0/go.mod": definition,
            f"{module}@v1.0.0/thing.go": 'package thing\nconst Word = "installed"\n'})})
    lab.write("go.mod", "module app\ngo 1.19\n")
    lab.write("main.go", f'package main\nimport ("fmt"; "{module}")\nfunc main() {{ fmt.Print(thing.Word) }}')
    # Only Google can sign for the checksum database.
    output = run_cleanly(lab, f"GOSUMDB=off go get {module} && go run .", "--write", "--use", "go")
    assert output == "installed"


@slow
def test_cargo_fetches_crates(lab):
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\n'
    crates = {name: tarball({f"{name}-1.0.0/Cargo.toml": manifest.format(name), f"{name}-1.0.0/src/lib.rs": ""})
              for name in (f"part{number}" for number in range(50))}
    site(lab, "index.crates.io", {"config.json": '{"dl": "https://static.crates.io/crates"}', **{
        f"pa/rt/{name}": json.dumps({"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": sha256(crate)})
        for name, crate in crates.items()}})
    site(lab, "static.crates.io", {f"crates/{name}/1.0.0/download": crate for name, crate in crates.items()})
    lab.write("Cargo.toml", manifest.format("app") + "[dependencies]\n" + "".join(f'{name} = "1"\n' for name in crates))
    lab.write("src/lib.rs", "")
    run_cleanly(lab, f"PATH={CONDA}/bin:$PATH cargo vendor", "--write", "--use", "crates")
    assert {folder.name for folder in (lab.work / "vendor").iterdir()} == set(crates)


@slow
def test_maven_fetches_a_parent_project(lab):
    project = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    parent = "<groupId>acme</groupId><artifactId>parent</artifactId><version>1</version>"
    pom, path = project.format(parent), "acme/parent/1/parent-1.pom"
    site(lab, "repo.maven.apache.org", {f"maven2/{path}": pom,
                                        f"maven2/{path}.sha1": hashlib.sha1(pom.encode()).hexdigest()})
    lab.write("pom.xml", project.format(f"<parent>{parent}</parent><artifactId>app</artifactId>"))
    script = f"mvn --batch-mode --strict-checksums validate >&2 && cat ~/.m2/repository/{path}"
    assert run_cleanly(lab, script, "--use", "maven") == pom


@slow
def test_micromamba_makes_an_environment(lab):
    host, record = "conda.example.com", {"name": "thing", "version": "1", "build": "0", "build_number": 0}
    package = tarball({"info/index.json": json.dumps(record), "info/files": "word\n", "word": "installed"}, "bz2")
    index = {"packages": {"thing-1-0.tar.bz2": {**record, "sha256": sha256(package), "size": len(package)}}}
    site(lab, host, {"main/noarch/repodata.json": json.dumps(index), "main/noarch/thing-1-0.tar.bz2": package})
    script = f"micromamba create -y -p ~/made -c https://{host}/main thing >&2 && cat ~/made/word"
    assert run_cleanly(lab, script, "--use", f"conda={host}") == "installed"
