#!/usr/bin/env python3
"""Runs real entity scripts and counts those that need no missing API.

    script_survey.py PLANETFALL FOLDER...

Each folder is a checkout of someone's content. Every entity file in it is searched for client scripts that are
in the same checkout. Each distinct script then runs for five seconds on the entity that names it, with the visitor
inside that entity, so that it gets preload, enterEntity and its timers. Scripts look for their world's zones, so
those of the same file are there too, bare and centred on the visitor. Nothing is fetched from the network.
"""

import collections
import concurrent.futures
import hashlib
import json
import pathlib
import subprocess
import sys
import tempfile
import typing
import urllib.parse

Json = dict[str, typing.Any]
AT_ONCE = 10
HAS_AN_INSIDE = {"Zone", "Box", "Sphere", "Shape"}


class Case(typing.NamedTuple):
    file: pathlib.Path
    entity: Json
    zones: list[Json]
    map: str


def entities_in(folder: pathlib.Path) -> typing.Iterator[tuple[Json, list[Json]]]:
    """Each with the other zones of its file."""
    for file in sorted(folder.rglob("*.json")):
        try:
            entities = json.loads(file.read_bytes())["Entities"]
        except (ValueError, KeyError, TypeError):
            continue
        zones = [entity for entity in entities if entity.get("type") == "Zone"]
        for entity in entities:
            yield entity, [zone for zone in zones if zone is not entity]


def cases_in(folder: pathlib.Path) -> typing.Iterator[Case]:
    """A URL names the file whose path shares the longest ending with it."""
    by_name = collections.defaultdict(list)
    for file in sorted(folder.rglob("*.js")):
        by_name[file.name].append(file)
    for entity, zones in entities_in(folder):
        url = str(entity.get("script", "")).split("?")[0]
        if not url.startswith(("http://", "https://", "atp:/")):
            continue
        parts = url.split("/")

        def shared(file: pathlib.Path) -> int:
            pairs = zip(reversed(file.relative_to(folder).parts), reversed(parts[1:]))
            return len(list(iter_while_equal(pairs)))

        file = max(by_name[urllib.parse.unquote(parts[-1])], key=shared, default=None)
        if file:
            depth = shared(file)
            yield Case(file, entity, zones, f"--map={'/'.join(parts[:-depth])}/={file.parents[depth - 1]}")


def iter_while_equal(pairs: typing.Iterable[tuple[str, str]]) -> typing.Iterator[str]:
    for name, part in pairs:
        if name != urllib.parse.unquote(part):
            return
        yield name


def run(program: str, case: Case) -> Json:
    entity = {**case.entity, "position": [0, 0.95, 0], "registrationPoint": [0.5] * 3, "lifetime": -1, "dynamic": False}
    for name in ["parentID", "velocity", "renderWithZones"]:
        entity.pop(name, None)
    if entity.get("type") not in HAS_AN_INSIDE:
        entity.update({"shapeType": "box"} if entity.get("type") == "Model" else {"type": "Box"})
    zones = [{key: zone[key] for key in ["id", "type", "name", "dimensions"] if key in zone} for zone in case.zones]
    with tempfile.TemporaryDirectory() as home:
        pathlib.Path(home, "world.json").write_text(json.dumps({"Version": 154, "Entities": [entity, *zones]}))
        command = [program, "export", "world.json", "-o", "out.glb", "--offline", "--after=5", "--report=report.json", case.map]
        subprocess.run(command, cwd=home, env={"HOME": home}, capture_output=True, check=True)
        return json.loads(pathlib.Path(home, "report.json").read_text())["scripts"]


def main(program: str, folders: list[str]) -> None:
    cases: dict[bytes, Case] = {}
    for folder in folders:
        for case in cases_in(pathlib.Path(folder).resolve()):
            cases.setdefault(hashlib.sha256(case.file.read_bytes()).digest(), case)
    with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
        reports = list(pool.map(lambda case: run(str(pathlib.Path(program).resolve()), case), cases.values()))

    outcomes: collections.Counter[str] = collections.Counter()
    for case, report in zip(cases.values(), reports):
        outcome = next((key for key in ["missing", "failed", "errors", "ignored"] if report[key]), "clean")
        outcomes[outcome] += 1
        if outcome != "clean":
            print(outcome, case.file, report[outcome])
    print(f"{len(cases)} scripts:", ", ".join(f"{count} {outcome} ({count / len(cases):.0%})" for outcome, count in outcomes.most_common()))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
