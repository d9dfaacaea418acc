"""Does to an entity what a visitor can, with a controller, and notes what did not arrive."""

import json
import re
import time
import typing

from .cases import FLAT, Case
from .session import START_SECONDS, Session, SurveyError

# The step that the witness sets up, the gesture if it must arrive, and how to make it.
Step = tuple[str, str | None, typing.Callable[[], None]]

# As in witness.js.
STEPS = ["point", "grab", "equip", "made", "enter", "leave"]
MAX_MADE = 3
MAX_WAVES = 10
STAY_SECONDS = 5
STEP_SECONDS = 15
ARRIVAL_SECONDS = 3
# Metres from the hand to the entity. A hand touches within 0.3.
NEAR, FAR = 0.15, 0.6
HOLD = "wait 10"
AWAY = "right aim 0.2 0 0.3 0.2 0 5"


class Visitor:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.step = ""
        self.since = 0
        self.face = [0.0, 0.0, 0.0]
        self.missed: list[str] = []

    def begin(self, step: str) -> bool:
        """Has the witness set a step up. False if there is no entity for it."""
        self.step, self.since = step, len(self.session.log())
        self.session.ask(AWAY, f"left aim 0 0 {(STEPS.index(step) + 1) / 10} 0 100 0")
        if not (ready := self.session.wait_for(rf"witness {step} ready (.*)\n", STEP_SECONDS, self.since)):
            raise SurveyError(f"the witness did not set up the step {step}")
        face = json.loads(ready[1])
        self.face = face or self.face
        return face is not None

    def perform(self, steps: list[Step]) -> None:
        for step, gesture, act in steps:
            if self.begin(step):
                act()
            elif gesture:
                self.missed.append(gesture)

    def sees(self, what: str) -> bool:
        return bool(self.session.wait_for(f"witness {self.step} {what}", ARRIVAL_SECONDS, self.since))

    def expect(self, what: str, gesture: str) -> None:
        if not self.sees(what):
            self.missed.append(gesture)

    def aim(self, distance: float, rise: float = 0) -> None:
        x, y, z = self.face
        self.session.ask(f"right aim {x - distance} {y + rise} {z} {x} {y + rise} {z}", "wait 4")

    def reach(self, distance: float) -> None:
        self.aim(distance)
        self.sees("hoverEnterEntity")

    def click(self) -> None:
        self.session.ask("right select 1", HOLD)
        self.sees("holdingClickOnEntity")
        self.session.ask("right select 0")

    def point(self, distance: float, gesture: str) -> None:
        self.reach(distance)
        for rise in [0.001, 0] * MAX_WAVES:
            self.aim(distance, rise)
            if not rise and self.session.wait_for(f"witness {self.step} hoverOverEntity", 0, self.since):
                break
        self.click()
        self.expect("clickReleaseOnEntity", gesture)
        self.leave_seat()

    def grab(self, distance: float, gesture: str | None) -> None:
        self.reach(distance)
        self.session.ask("right grab 1", HOLD)
        self.aim(distance, 0.1)
        if gesture:
            self.expect("moved", gesture)
        else:
            self.session.wait_for(f"witness {self.step} moved", 1, self.since)
        self.session.ask("right grab 0")

    def equip(self) -> None:
        self.reach(NEAR)
        self.session.ask("right grab 1", HOLD, "right grab 0")
        self.aim(NEAR, 0.1)
        self.expect("moved", "equip")
        self.click()
        self.session.ask(HOLD, AWAY, "right grab 1", HOLD, "right grab 0")

    def leave_seat(self) -> None:
        if self.session.wait_for(f"witness {self.step} seated", 0.2, self.since):
            self.session.ask("wait 45", "right context 1", "wait 45", "right context 0", HOLD)

    def press(self, is_wanted: typing.Callable[[str], bool]) -> list[str]:
        """Presses a button of the panel, and gives the labels that are new after it. Gives none if there is no such button."""
        end = time.monotonic() + ARRIVAL_SECONDS
        while not (label := next(filter(is_wanted, before := self.session.ask("wait 20")["labels"]), None)):
            if time.monotonic() > end:
                self.missed.append("button")
                return []
        after = self.session.ask(f"mouse find {label}", "wait 20", "mouse select 1", "mouse select 0", "wait 60")["labels"]
        return [label for label in after if label not in before]

    def open_app(self, case: Case) -> None:
        """An app's button has the caption that the list of apps gives, or words that its script quotes."""
        shown = self.press("Planetfall".__eq__) and self.press("Apps".__eq__)
        quoted = {label for label in shown if re.search(f"[\"'`]{re.escape(label)}[\"'`]", case.text())}
        if shown:
            self.press(lambda label: label in quoted or label.lower() == case.caption.lower())


def exercise(session: Session, case: Case) -> list[str]:
    """Gives the gestures that did not arrive."""
    for words in ["witness null started", "the whole world is on show"]:
        if not session.wait_for(words, START_SECONDS):
            raise SurveyError(f"the log never said: {words}")
    end = time.monotonic() + STAY_SECONDS
    visitor = Visitor(session)
    steps: list[Step] = [
        ("point", "click", lambda: visitor.point(FAR, "click")),
        ("grab", "grab", lambda: visitor.grab(NEAR, "grab")),
        ("point", "touch", lambda: visitor.point(NEAR, "touch")),
        # Only a small entity can be picked up from afar.
        ("grab", None, lambda: visitor.grab(FAR, None)),
        ("equip", "equip", visitor.equip),
    ]
    if case.kind() != "Zone":
        visitor.perform(steps)
    # A script that is still building round its entity can get in the way of a gesture.
    again, visitor.missed = [step for step in steps if step[1] in visitor.missed], []
    for step in again:
        visitor.begin("leave")
        visitor.perform([step])
    for _ in range(MAX_MADE):
        if has_made := visitor.begin("made"):
            visitor.reach(NEAR)
            visitor.click()
            visitor.leave_seat()
        visitor.begin("leave")
        if not has_made:
            break
    if case.kind() not in FLAT:
        visitor.begin("enter")
        visitor.expect("enterEntity", "enter")
    time.sleep(max(end - time.monotonic(), 1))
    if visitor.step == "enter":
        visitor.begin("leave")
    if case.app_url:
        visitor.open_app(case)
    return visitor.missed
