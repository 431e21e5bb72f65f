"""AVA."""

from rebut.checks.runners.base import Advice, PlacedTest
from rebut.checks.runners.javascript.discovery import Setup
from rebut.checks.runners.javascript.runner import JavaScriptRunner, from_here, kept_arguments
from rebut.repo.snapshots.snapshot import Snapshot

# These choose other tests, wait for changes, or would write the snapshots that a test is held to.
_DROPPED = r"--(?:match|watch|fail-fast|update-snapshots)|-[mwu]"
_SWITCHES = r"--(?:serial|tap|verbose|color|worker-threads|no-.*)|-[stv]"


class Ava(JavaScriptRunner):
    """Runs AVA with the project's script and configuration. `support/ava_listener.cjs` writes the report."""

    name = "ava"
    program_pattern = r"ava"
    no_tests_pattern = r"Couldn.t find any files to test|did not match the (?:filters|CLI arguments)|were disregarded"
    not_collected = "AVA does not take this file for a test. Name and place it as the project's own are."

    def advice(self, project: Snapshot, folder: str, path: str) -> Advice:
        return Advice(sentence="Write an AVA test that asserts through `t`, named and placed as the project's own are.")

    def command_for(self, test: PlacedTest, setup: Setup) -> str:
        arguments = kept_arguments(setup.arguments, dropped=_DROPPED, switches=_SWITCHES)
        return " ".join([setup.start, from_here(test), *arguments, "--no-fail-fast"])
