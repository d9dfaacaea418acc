"""A live client in the built-in compositor, with a home of its own and no way out to the network."""

import contextlib
import json
import pathlib
import re
import socket
import subprocess
import time

from .cases import OWN_URL, Case, Json

START_SECONDS = 60


class SurveyError(Exception):
    """The survey could not do its work, which says nothing of the script."""


class Session:
    def __init__(self, program: str, case: Case, home: pathlib.Path, stack: contextlib.ExitStack) -> None:
        self.program, self.home, self.stack = program, home, stack
        # Neither socket ever answers.
        directory, stun = (stack.enter_context(socket.socket(type=kind)) for kind in [socket.SOCK_STREAM, socket.SOCK_DGRAM])
        for own in [directory, stun]:
            own.bind(("127.0.0.1", 0))
        directory_url = f"http://127.0.0.1:{directory.getsockname()[1]}"
        self.environment = {
            "HOME": str(home),
            "XDG_RUNTIME_DIR": str(home),
            "STARDUST_INSTANCE": "stardust-7",
            "HIFI_METAVERSE_URL": directory_url,
            "RUST_LOG": "planetfall=info",
        }
        self.write(".config/planetfall/settings.json", {"version": 1, "directory": directory_url, "stun_server": f"127.0.0.1:{stun.getsockname()[1]}"})
        self.write(".local/state/planetfall/preferences.json", {"controls_seen": ["controllers", "hands", "mouse"]})
        self.write("world.json", case.world())

        (home / "own").mkdir()
        for script in pathlib.Path(__file__).parent.glob("*.js"):
            (home / "own" / script.name).write_text(script.read_text().replace("TARGET_ID", case.target_id()))

        sources = ["--offline", f"--map={OWN_URL}={home / 'own'}", *case.map_arguments()]
        self.compositor = self.start("compositor", ["compositor", "0.52"])
        self.ask("")
        address = "world.json"
        if case.is_served:
            address = self.read_line(self.start("server", ["serve", address, "--port=0", "--writable", *sources]), "server")
        app = ["--script", case.app_url] if case.app_url else []
        self.client = self.start("client", [address, "--no-sky", "--no-audio", "--report=report.json", *sources, *app])

    def write(self, path: str, content: Json) -> None:
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(json.dumps(content))

    def start(self, name: str, arguments: list[str]) -> subprocess.Popen[str]:
        with (self.home / f"{name}.log").open("w") as log:
            pipe = subprocess.PIPE
            process = subprocess.Popen([self.program, *arguments], cwd=self.home, env=self.environment, stdin=pipe, stdout=pipe, stderr=log, text=True)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def log(self, name: str = "client") -> str:
        file = self.home / f"{name}.log"
        return file.read_text(errors="replace") if file.exists() else ""

    def read_line(self, process: subprocess.Popen[str], name: str) -> str:
        assert process.stdout
        if not (line := process.stdout.readline()):
            raise SurveyError(f"the {name} has ended: {self.log(name)[-300:].strip()}")
        return line.strip()

    def ask(self, *lines: str) -> Json:
        """Gives the compositor's status after the last line."""
        assert self.compositor.stdin
        for line in lines:
            print(line, file=self.compositor.stdin, flush=True)
            status = self.read_line(self.compositor, "compositor")
        return json.loads(status)

    def wait_for(self, pattern: str, seconds: float, since: int = 0) -> re.Match[str] | None:
        """Searches the client's log, from a place in it."""
        end = time.monotonic() + seconds
        while not (found := re.search(pattern, self.log()[since:])) and time.monotonic() < end:
            if self.client.poll() is not None:
                raise SurveyError(f"the client has ended: {self.log()[-300:].strip()}")
            time.sleep(0.04)
        return found

    def leave(self) -> Json:
        """Ends the visit, and gives the report's part on scripts."""
        self.client.terminate()
        try:
            self.client.wait(START_SECONDS)
            return json.loads((self.home / "report.json").read_text())["scripts"]
        except (subprocess.TimeoutExpired, FileNotFoundError) as error:
            raise SurveyError(f"the client gave no report: {self.log()[-300:].strip()}") from error
