#!/usr/bin/env python3
"""Runs real scripts in a live client, and counts those that use no missing or do-nothing name and throw nothing.

Each folder is a checkout of someone's content. Each distinct client script that one of its entity files names runs
on that entity, among its family and its file's zones, for at least five seconds. A controller hovers over the entity,
clicks it from far and near, grabs it and equips it, and clicks up to three entities that the script has made. Then the visitor
enters it and leaves. The entity is made visible, unlocked and grabbable for that. A zone is only entered. If the
checkout has the entity's server script, the world is served as a domain.

A probe script goes first, and must get every callback. A script is left out of the figure only if each of its faults
is shown to be its repository's. No model or picture is loaded, and nothing is fetched from the network.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import dataclasses
import pathlib
import re
import tempfile
import time

from survey.cases import Case, Checkout, Json, app_cases, entity_cases, probe_case
from survey.evidence import against_repository, unloaded_url
from survey.gestures import exercise
from survey.session import Session, SurveyError

# The first that applies is a script's outcome.
FAULTS = ["unfinished", "missing", "failed", "errors", "ignored", "untried"]
# A gesture that did not arrive matters if the script's text has such a word.
LISTENERS = {
    "click": r"(mouse|click|hover)\w+Entity|FarTrigger",
    "touch": r"NearTrigger",
    "grab": r"(Near|Distance|release)Grab",
    "equip": r"(start|continue|release)Equip",
    "enter": r"(enter|leave)Entity",
    "button": r"addButton|appUi",
}
SERVER_WARNINGS = {"missing": r"uses (.*), which Planetfall lacks", "errors": r" threw (.*)", "failed": r"(?:cannot be loaded|was stopped): (.*)"}


@dataclasses.dataclass
class Result:
    case: Case
    faults: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    missed: list[str] = dataclasses.field(default_factory=list)
    log: str = ""


def described(kind: str, failure: Json) -> str:
    was_not_found = kind == "failed" and re.search("not in the cache|no such file", failure["reason"])
    return f"cannot load {failure['script']}: {failure['reason']}" if was_not_found else failure["reason"]


def run(program: str, case: Case) -> Result:
    """If the checkout keeps a file in another folder than its URL says, that is put right and the script runs again."""
    mended: set[str] = set()
    while True:
        result = run_once(program, case)
        urls = {url for _, text in result.faults if (url := unloaded_url(text))} - mended
        mended |= urls
        if not sum(case.supply(url) for url in urls):
            return result


def run_once(program: str, case: Case) -> Result:
    result = Result(case)
    with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:
        session = None
        try:
            session = Session(program, case, pathlib.Path(home), stack)
            try:
                result.missed = exercise(session, case)
            except SurveyError as error:
                result.faults.append(("unfinished", str(error)))
            report = session.leave()
            result.faults += [(kind, name) for kind in ["missing", "ignored"] for name in report[kind]]
            result.faults += [(kind, described(kind, failure)) for kind in ["failed", "errors"] for failure in report[kind]]
            result.faults += [(kind, text) for kind, pattern in SERVER_WARNINGS.items() for text in re.findall(pattern, session.log("server"))]
        except SurveyError as error:
            result.faults.append(("unfinished", str(error)))
        result.log = session.log() + session.log("server") if session else ""
    if not result.faults:
        result.faults = [("untried", f"the {gesture} did not arrive") for gesture in result.missed if re.search(LISTENERS[gesture], case.text())]
    return result


def check_probe(result: Result) -> None:
    wanted = " ".join(re.findall("probe wants (.*)", result.log)).split()
    unheard = set(wanted) - set(re.findall(r"probe heard (\w+)", result.log))
    if not wanted or unheard or result.missed or result.faults:
        raise SystemExit(f"{result.log}\n{result.case.name} failed. Unheard: {sorted(unheard)}. Missed: {result.missed}. Faults: {result.faults}")
    print(f"{result.case.name}, heard all {len(wanted)} callbacks", flush=True)


def judge(result: Result) -> str:
    """Prints all that is wrong with a script, and gives its outcome."""
    faults = [(kind, text, against_repository(result.case, kind, text)) for kind, text in dict.fromkeys(result.faults)]
    ours = {kind for kind, _, evidence in faults if not evidence}
    outcome = next((kind for kind in FAULTS if kind in ours), "broken by its repository" if faults else "working")
    if faults or result.missed:
        print(f"{outcome}: {result.case.name}")
    for kind, text, evidence in faults:
        print(f"    {kind}: {text}" + (f"\n        evidence: {evidence}" if evidence else ""))
    if result.missed:
        print(f"    did not arrive: {', '.join(result.missed)}")
    return outcome


def summary(title: str, results: list[Result], outcomes: list[str]) -> str:
    counts = collections.Counter(outcomes)
    counted = len(outcomes) - counts["broken by its repository"]
    lines = [
        f"{title}: {counts['working']} of {counted} work ({counts['working'] / max(counted, 1):.1%})",
        f"    all {len(outcomes)}: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()),
    ]
    for wanted in ["missing", "ignored"]:
        faults = (fault for result, outcome in zip(results, outcomes, strict=True) if outcome in FAULTS for fault in set(result.faults))
        if names := collections.Counter(sorted(text for kind, text in faults if kind == wanted)):
            lines.append(f"    {wanted}: " + ", ".join(f"{name} {count}" for name, count in names.most_common()))
    return "\n".join(lines)


def parse_arguments() -> argparse.Namespace:
    def path(text: str) -> pathlib.Path:
        if not pathlib.Path(text).exists():
            raise argparse.ArgumentTypeError(f"{text} does not exist")
        return pathlib.Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("planetfall", type=path)
    parser.add_argument("--overte", nargs="+", default=[], type=path, metavar="FOLDER", help="content written for Overte")
    parser.add_argument("--hifi", nargs="+", default=[], type=path, metavar="FOLDER", help="content written for High Fidelity")
    parser.add_argument("--apps", nargs="+", default=[], type=path, metavar="FOLDER", help="run the apps of FOLDER/applications/metadata.js")
    parser.add_argument("--only", default="", type=re.compile, metavar="REGEX", help="run the scripts whose path matches")
    parser.add_argument("--jobs", default=8, type=int, help="how many clients run at once (default: 8)")
    parser.add_argument("--logs", action="store_true", help="print each client's log")
    return parser.parse_args()


def find_cases(arguments: argparse.Namespace, scratch: pathlib.Path) -> dict[str, list[Case]]:
    checkouts = {folder: Checkout(folder) for folder in arguments.overte + arguments.hifi + arguments.apps}
    for number, checkout in enumerate(checkouts.values()):
        checkout.serve_from(scratch / str(number))
    groups = {}
    for title, folders in [("Written for Overte", arguments.overte), ("Written for High Fidelity", arguments.hifi)]:
        distinct: dict[bytes, Case] = {}
        for folder in folders:
            distinct = entity_cases(checkouts[folder]) | distinct
        groups[title] = sorted(distinct.values(), key=lambda case: case.name)
    groups["Apps"] = [case for folder in arguments.apps for case in app_cases(checkouts[folder])]
    chosen = {title: [case for case in cases if arguments.only.search(case.name)] for title, cases in groups.items()}
    return {title: cases for title, cases in chosen.items() if cases}


def main() -> None:
    arguments = parse_arguments()
    began = time.monotonic()
    program = str(arguments.planetfall)
    summaries = []
    with tempfile.TemporaryDirectory() as scratch, concurrent.futures.ThreadPoolExecutor(arguments.jobs) as pool:
        if not (groups := find_cases(arguments, pathlib.Path(scratch))):
            raise SystemExit("No script was found. Give --overte, --hifi or --apps, and check --only.")
        for result in pool.map(lambda is_served: run(program, probe_case(is_served)), [False, True]):
            check_probe(result)
        for title, cases in groups.items():
            print(f"\n{title}", flush=True)
            results, outcomes = [], []
            for result in pool.map(lambda case: run(program, case), cases):
                results.append(result)
                outcomes.append(judge(result))
                print(result.log if arguments.logs else "", end="", flush=True)
            summaries.append(summary(title, results, outcomes))
    print("", *summaries, f"This took {time.monotonic() - began:.0f} s.", sep="\n")


if __name__ == "__main__":
    main()
