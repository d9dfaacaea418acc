"""Runs the independent replay domain with a scenario, until standard input closes.

Usage: replay_scenario.py TOOLS_FOLDER SCENARIO_JSON. It fails if the domain saw a protocol fault.
"""

import json
import sys

sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv[1])
import replay_domain

scenario = json.loads(sys.argv[2])
generation = scenario.get("generation", "v133")
if "signature" in scenario:
    replay_domain.GENERATIONS[generation]["signature_hex"] = scenario["signature"]
real_clock = replay_domain.now_us
replay_domain.now_us = lambda: real_clock() + scenario.get("clock_ahead", 0) * 1_000_000


def action(step):
    if "erase" in step:
        return lambda domain: domain.erase(step["erase"])
    return lambda domain: domain.edit(step["edit"], lose=step.get("lose", False))


class Domain(replay_domain.Domain):
    def forget(self, client):
        super().forget(client)
        self.sequence = scenario.get("first_sequence", 0)


if "entities" in scenario:
    sections = replay_domain.encode_entities(generation, scenario["entities"])
else:
    sections = replay_domain.recorded_sections()
later = [(0.05, action(step)) for step in scenario.get("later", [])]
domain = Domain(generation, sections, later, loss=scenario.get("loss", 0.0), seconds=120)
print(domain.address, flush=True)
domain.start()
sys.stdin.read()
sys.exit(bool(domain.faults))
