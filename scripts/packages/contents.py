"""Checks that each wheel, sdist or crate named holds what it should of this source, and no more."""

import posixpath
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LICENCES = ["LICENSE-MIT", "LICENSE-APACHE"]
PYTHON = ["rifflebox/**/*.py", "rifflebox/**/*.pyi", "rifflebox/py.typed"]
RUST = ["src/**/*.rs", "src/**/*.cu", "src/**/*.cuh"]
TESTS = ["tests/**/*.rs", "tests/cases/*.json"]
CRATES = {
    "rifflebox": [*RUST, *LICENCES, *TESTS, "examples/*.rs", "README.md", "docs/*.md"],
    "rifflebox-cli": [*RUST, *LICENCES],
    "rifflebox-ffi": [*RUST, "build.rs", "cbindgen.toml", "include/*", "package/*"],
    "rifflebox-python": RUST,
}
READMES = {"rifflebox": "README.md", "rifflebox-cli": "docs/cli.md"}
SYSTEM_LIBRARY = r"(lib(c|m|dl|rt|pthread|gcc_s)|ld-linux-[\w-]+)\.so\.\d+"

# The contents of each file, by its path. None stands for whatever the packaging tool writes.
Expected = dict[str, bytes | None]


def require(holds: object, problem: str) -> None:
    if not holds:
        sys.exit(f"error: {problem}")


def sources(folder: str, patterns: list[str], under: str = "") -> Expected:
    base = ROOT / folder
    paths = (path for pattern in patterns for path in base.glob(pattern))
    return {under + path.relative_to(base).as_posix(): path.read_bytes() for path in paths}


def licences(under: str = "") -> Expected:
    return {under + name: (ROOT / name).read_bytes() for name in LICENCES}


def compare(files: dict[str, bytes], expected: Expected) -> None:
    missing, needless = expected.keys() - files.keys(), files.keys() - expected.keys()
    require(not missing, f"missing: {sorted(missing)}")
    require(not needless, f"needless: {sorted(needless)}")
    changed = [name for name, data in expected.items() if data not in (None, files[name])]
    require(not changed, f"not as in the source: {changed}")


def read_tar(path: Path) -> dict[str, bytes]:
    with tarfile.open(path) as archive:
        require(all(member.isfile() for member in archive), "it holds more than plain files")
        return {each.name.partition("/")[2]: archive.extractfile(each).read() for each in archive}


def linked_libraries(module: bytes) -> list[str]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(module)
        file.flush()
        entries = subprocess.check_output(["readelf", "--dynamic", file.name], text=True)
    return re.findall(r"\(NEEDED\).*\[(.+)\]", entries)


def check_links(module: bytes) -> None:
    libraries = linked_libraries(module)
    only_system = all(re.fullmatch(SYSTEM_LIBRARY, each) for each in libraries)
    require(libraries and only_system, f"it should link to the C runtime alone: {libraries}")


def check_library(path: Path) -> None:
    check_links(path.read_bytes())
    entries = subprocess.check_output(["readelf", "--dynamic", path], text=True)
    soname = re.search(r"\(SONAME\).*\[(.+)\]", entries)
    require(soname and path.readlink().name == soname[1], "its soname is not its installed name")
    require("NODELETE" in entries, "it could be unloaded")


def check_wheel(path: Path) -> None:
    name, version, python, abi, platform = path.stem.split("-")
    require((python, abi) == ("cp310", "abi3"), "it is not tagged for every Python from 3.10")
    with zipfile.ZipFile(path) as archive:
        files = {each: archive.read(each) for each in archive.namelist()}

    info = f"{name}-{version}.dist-info/"
    module = "rifflebox/_native" + (".pyd" if platform.startswith("win") else ".abi3.so")
    written = [
        module,
        *(info + each for each in ("METADATA", "RECORD", "WHEEL", "entry_points.txt")),
    ]
    written += [each for each in files if each.startswith(f"{info}sboms/")]
    expected = sources("python", PYTHON) | licences(f"{info}licenses/")
    compare(files, expected | dict.fromkeys(written))
    require("rifflebox/py.typed" in files, "it is not marked as typed")

    if "linux" in platform:
        require(platform.startswith("manylinux_"), "it is not tagged manylinux")
        check_links(files[module])


def check_sdist(path: Path) -> None:
    expected = sources(".", ["README.md"]) | licences() | sources("python", PYTHON, "python/")
    written = ["PKG-INFO", "pyproject.toml", "Cargo.toml", "Cargo.lock"]
    for crate in CRATES:
        expected |= sources(f"crates/{crate}", CRATES[crate], f"crates/{crate}/")
        written.append(f"crates/{crate}/Cargo.toml")
    expected["crates/rifflebox-cli/cli.md"] = (ROOT / READMES["rifflebox-cli"]).read_bytes()
    compare(read_tar(path), expected | dict.fromkeys(written))


def check_crate(path: Path) -> None:
    crate = re.sub(r"-\d.*", "", path.name)
    files = read_tar(path)
    files.pop(".cargo_vcs_info.json", None)
    readme = ROOT / READMES[crate]
    expected = sources(f"crates/{crate}", CRATES[crate]) | licences()
    expected[readme.name] = readme.read_bytes()
    compare(files, expected | dict.fromkeys(["Cargo.toml", "Cargo.toml.orig", "Cargo.lock"]))

    # cargo package builds no tests, so it does not notice what only they include.
    for name, data in files.items():
        for included in re.findall(r'include_(?:str|bytes)!\(\s*"(.+?)"', data.decode()):
            target = posixpath.normpath(posixpath.join(name, "..", included))
            require(target in files, f"{name} includes {included}, which is not in the crate")


if __name__ == "__main__":
    require(sys.argv[1:], "name a .whl, .tar.gz, .crate or .so")
    for package in map(Path, sys.argv[1:]):
        print(f"{package.name}: {package.stat().st_size:,} bytes", flush=True)
        checks = {".whl": check_wheel, ".gz": check_sdist, ".crate": check_crate}
        (checks | {".so": check_library})[package.suffix](package)
