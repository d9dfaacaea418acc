"""Decides whether a fault is the repository's own, so that Overte would fail in the same way."""

import pathlib
import re
import shutil
import subprocess

from .cases import Case

API = pathlib.Path(__file__).parents[2] / "assets/scripts"
LINES_BEFORE = 3


def misspelt_global(name: str) -> str | None:
    """No two of Overte's globals differ only in case."""
    known = {found for file in API.glob("*.js") for found in re.findall(r'provide\("(\w+)"', file.read_text())}
    meant = next((other for other in known - {name} if other.lower() == name.lower()), None)
    return f"{name} is a misspelling of {meant}" if meant else None


def undeclared_variable(case: Case, reason: str, name: str) -> str | None:
    file, line = place_of(case, reason)
    text = file.read_text(errors="replace") if file else ""
    statement = "".join(text.split("\n")[line - 1 : line]).strip() if line else ""
    if re.match(rf"{name}\s*=[^=]", statement) and re.search("""['"]use strict['"]""", text):
        return f"in strict mode it assigns to a variable that it has not declared: {statement[:120]}"
    if statement.startswith(f"{name}(") and re.search(rf"(this|prototype)\.{name}\s*=\s*function", text):
        return f"it calls its own method as if that were a function, with no `this`: {statement[:120]}"
    return None


def unloaded_url(reason: str) -> str | None:
    found = re.search(r"cannot load ((?:https?|atp):\S+\.\w+)(?:\?\S*)?: ", reason)
    return found[1] if found else None


def absent_file(case: Case, reason: str) -> str | None:
    url = unloaded_url(reason)
    if url and case.checkout and not case.checkout.find(url):
        return f"the checkout has no file with the name of {url}"
    return None


def syntax_error(case: Case, reason: str) -> str | None:
    """Node has V8, as Overte has."""
    file = place_of(case, reason)[0]
    if "SyntaxError" not in reason or not file or not (node := shutil.which("node")):
        return None
    parse = "new (require('vm').Script)(require('fs').readFileSync(process.argv[1], 'utf8'))"
    found = re.search(r"SyntaxError.*", subprocess.run([node, "-e", parse, file], capture_output=True, text=True, check=False).stderr)
    return f"V8 refuses {file.name} too: {found[0]}" if found else None


def absent_user_data(case: Case, reason: str) -> str | None:
    file, line = place_of(case, reason)
    if case.entity.get("userData") or not file or file != case.file:
        return None
    lines = file.read_text(errors="replace").splitlines()
    if line:
        lines = lines[max(line - 1 - LINES_BEFORE, 0) : line]
    elif not re.search("SyntaxError.*(JSON|<input>)", reason):
        return None
    reader = next((text.strip() for text in lines if re.search(r"JSON\.parse\(.*userData", text, re.IGNORECASE)), None)
    return f"no entity that names it has userData, and it runs: {reader[:120]}" if reader else None


def absent_user_data_key(case: Case, reason: str) -> str | None:
    file, line = place_of(case, reason)
    member = re.search(r"cannot read property '(\w+)' of undefined", reason)
    if not member or not file or not line or file != case.file:
        return None
    statement = "".join(file.read_text(errors="replace").split("\n")[line - 1 : line])
    key = re.search(rf"userData\.(\w+)\.{member[1]}\b", statement)
    if key and f'"{key[1]}"' not in case.entity.get("userData", ""):
        return f"it reads {key[0]}, and its entity's userData has no {key[1]}"
    return None


def place_of(case: Case, reason: str) -> tuple[pathlib.Path | None, int | None]:
    place = re.search(r"((?:https?|atp):[^\s()]+?):(\d+)(?::\d+)?\)?$", reason)
    found = place and case.checkout and case.checkout.find(place[1])
    if not place or not found:
        return case.file, None
    return found[0], int(place[2])


def against_repository(case: Case, kind: str, text: str) -> str | None:
    if kind == "missing":
        return misspelt_global(text)
    if kind not in {"errors", "failed"}:
        return None
    if undefined := re.search(r"ReferenceError: '?(\w+)'? is not defined", text):
        return misspelt_global(undefined[1]) or undeclared_variable(case, text, undefined[1])
    return absent_file(case, text) or syntax_error(case, text) or absent_user_data(case, text) or absent_user_data_key(case, text)
