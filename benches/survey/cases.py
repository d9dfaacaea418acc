"""Finds the scripts of a checkout, and makes a small world for each."""

import collections
import contextlib
import dataclasses
import hashlib
import itertools
import json
import pathlib
import re
import typing
import urllib.parse

Json = dict[str, typing.Any]

OWN_URL = "https://survey.invalid/"
APPS_URL = "https://more.overte.org/applications/"
TARGET_ID = "{00000000-0000-4000-8000-000000000001}"
HIPS_HEIGHT = 0.95
MAX_RELATIVES = 300
HAS_AN_INSIDE = {"Zone", "Box", "Sphere", "Shape", "Model"}
FLAT = {"Text", "Image", "Web"}
# These would move an entity, take it away, hide it from a ray, or let a click lead to another place.
DROPPED = {
    "position", "rotation", "localPosition", "localRotation", "registrationPoint", "velocity", "angularVelocity", "dynamic",
    "collisionsWillMove", "lifetime", "locked", "cloneable", "visible", "ignorePickIntersection", "billboardMode", "faceCamera",
    "renderWithZones", "shape", "href", "queryAACube", "parentJointIndex", "clientOnly", "entityHostType", "avatarEntity",
}  # fmt: skip
# Baking these would take most of the survey's time.
NOT_SERVED = {".fbx", ".glb", ".gltf", ".obj", ".vrm", ".png", ".jpg", ".jpeg", ".tga", ".exr", ".hdr", ".ktx", ".webp"}


class Checkout:
    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self.files = sorted(file for file in folder.rglob("*") if file.is_file() and ".git" not in file.relative_to(folder).parts)
        self.by_name: dict[str, list[pathlib.Path]] = collections.defaultdict(list)
        for file in self.files:
            self.by_name[file.name].append(file)
        self.maps: dict[str, pathlib.Path] = {}
        self.served = folder

    def find(self, url: str) -> tuple[pathlib.Path, str, pathlib.Path] | None:
        """The file whose path shares the longest ending with the URL, then the rest of the URL and its folder."""
        parts = url.split("?")[0].split("/")
        names = [urllib.parse.unquote(part) for part in reversed(parts[1:])]

        def shared(file: pathlib.Path) -> int:
            pairs = zip(reversed(file.relative_to(self.folder).parts), names, strict=False)
            return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))

        if not url.startswith(("http://", "https://", "atp:/")) or not self.by_name[names[0]]:
            return None
        file = max(self.by_name[names[0]], key=shared)
        return file, "/".join(parts[: -shared(file)]) + "/", file.parents[shared(file) - 1]

    def serve_from(self, folder: pathlib.Path) -> None:
        """Links every file but the models and the pictures into a folder."""
        self.served = folder
        for file in self.files:
            if file.suffix.lower() not in NOT_SERVED:
                link = folder / file.relative_to(self.folder)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)


@dataclasses.dataclass
class Case:
    name: str
    entity: Json
    checkout: Checkout | None = None
    file: pathlib.Path | None = None
    neighbours: list[Json] = dataclasses.field(default_factory=list)
    maps: dict[str, pathlib.Path] = dataclasses.field(default_factory=dict)
    is_served: bool = False
    app_url: str = ""
    caption: str = ""

    def map_arguments(self) -> list[str]:
        if not (checkout := self.checkout):
            return []
        maps = checkout.maps | self.maps
        return [f"--map={prefix}={checkout.served / folder.relative_to(checkout.folder)}" for prefix, folder in maps.items()]

    def supply(self, url: str) -> bool:
        """Makes a URL lead to the checkout's file of that name, if there is one."""
        if not (checkout := self.checkout) or not (found := checkout.find(url)):
            return False
        file, prefix, folder = found
        maps = checkout.maps | self.maps
        if mapped := max((known for known in maps if url.startswith(known)), key=len, default=None):
            link = checkout.served / maps[mapped].relative_to(checkout.folder) / urllib.parse.unquote(url.removeprefix(mapped))
            if not link.parent.resolve().is_relative_to(checkout.served.resolve()):
                return False
            link.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                link.symlink_to(file)
        else:
            self.maps[prefix] = folder
        return True

    def text(self) -> str:
        return self.file.read_text(errors="replace") if self.file and self.file.exists() else ""

    def target_id(self) -> str:
        return self.entity.get("id", TARGET_ID)

    def kind(self) -> str:
        kind = self.entity.get("type")
        return kind if kind in HAS_AN_INSIDE | FLAT else "Box"

    def world(self) -> Json:
        """The entity at the height of the hips, with its family and its file's zones, a floor and the witness."""
        target = at_origin(self.entity) | {"id": self.target_id(), "type": self.kind(), "position": [0, HIPS_HEIGHT, 0]}
        if self.kind() == "Model":
            target["shapeType"] = "box"
        if "userData" in target:
            target["userData"] = re.sub(r'("grabbable"\s*:\s*)false', r"\1true", target["userData"])
        if not self.is_served:
            target.pop("serverScripts", None)
        others = self.neighbours_of(target)
        if all(other.get("id") != target.get("parentID") for other in others):
            target.pop("parentID", None)
        floor = {"type": "Box", "visible": False, "position": [0, -0.5, 0], "dimensions": [30000, 1, 30000], "locked": True}
        witness = {"type": "Box", "visible": False, "collisionless": True, "position": [0, -20, 0], "script": f"{OWN_URL}witness.js"}
        arrival = f"/0,{HIPS_HEIGHT},{depth_of(target) / 2 + 2}/0,0,0,1"
        return {"Version": 154, "Paths": {"/": arrival}, "Entities": [target, *others, floor, witness]}

    def neighbours_of(self, target: Json) -> list[Json]:
        by_id = {entity["id"]: entity for entity in self.neighbours if "id" in entity}

        def line_of(entity: Json) -> list[str]:
            line = [entity["id"]]
            while (parent := entity.get("parentID")) in by_id and parent not in line:
                line.append(parent)
                entity = by_id[parent]
            return line

        ancestors = line_of(target)
        family = [entity for key, entity in by_id.items() if key != target["id"] and line_of(entity)[-1] == ancestors[-1]]
        family.sort(key=lambda entity: entity["id"] not in ancestors)
        found = {}
        for entity in family[:MAX_RELATIVES]:
            placed = at_origin(entity) if entity["id"] in ancestors else entity
            dropped = {"script", "serverScripts", "href", "dynamic"} | ({"parentID"} if entity["id"] == ancestors[-1] else set())
            found[entity["id"]] = without(placed, dropped) | {"collisionless": True, "ignorePickIntersection": True}
        for key, zone in by_id.items():
            if zone.get("type") == "Zone" and key != target["id"]:
                found.setdefault(key, {name: zone[name] for name in ["id", "type", "name", "dimensions", "userData"] if name in zone})
        return list(found.values())


def without(entity: Json, names: set[str]) -> Json:
    return {name: value for name, value in entity.items() if name not in names}


def depth_of(entity: Json) -> float:
    size = entity.get("dimensions", [0.1] * 3)
    return size["z"] if isinstance(size, dict) else size[2]


def at_origin(entity: Json) -> Json:
    return without(entity, DROPPED) | {"collisionless": True}


def entity_lists(checkout: Checkout) -> typing.Iterator[list[Json]]:
    for file in checkout.files:
        if file.suffix == ".json":
            try:
                yield list(json.loads(file.read_bytes())["Entities"])
            except (ValueError, KeyError, TypeError):
                continue


def entity_cases(checkout: Checkout) -> dict[bytes, Case]:
    """One for each distinct script, on the entity that gives it most to work with."""
    found: dict[bytes, list[Case]] = collections.defaultdict(list)
    for entities in entity_lists(checkout):
        for entity in entities:
            client, server = (checkout.find(str(entity.get(key, ""))) for key in ["script", "serverScripts"])
            if client:
                file = client[0]
                maps = {prefix: folder for _, prefix, folder in filter(None, [server, client])}
                checkout.maps |= maps
                case = Case(str(file.relative_to(checkout.folder.parent)), entity, checkout, file, entities, maps, bool(server))
                found[hashlib.sha256(file.read_bytes()).digest()].append(case)
    return {key: max(cases, key=lambda case: (case.is_served, bool(case.entity.get("userData")))) for key, cases in found.items()}


def app_cases(checkout: Checkout) -> list[Case]:
    folder = checkout.folder / "applications"
    text = (folder / "metadata.js").read_text()
    apps = json.loads(text[text.index("{") : text.rindex("}") + 1])["applications"]
    box = {"type": "Box", "dimensions": [0.5] * 3, "script": "(function () {})"}
    return [
        Case(app["jsfile"], box, checkout, folder / app["jsfile"], maps={APPS_URL: folder}, app_url=APPS_URL + app["jsfile"], caption=app["caption"])
        for app in apps
    ]


def probe_case(is_served: bool) -> Case:
    entity = {"type": "Box", "dimensions": [0.5] * 3, "script": f"{OWN_URL}probe.js"}
    return Case("the probe, in a domain" if is_served else "the probe, in a world file", entity, is_served=is_served)
