"""What Rebut costs a host: files on disk, and tokens of context. `make bench` runs it. A missed target exits 1."""

import json
import random
import subprocess
import sys
import tempfile
from base64 import b64encode
from pathlib import Path

from measuring import CHECKOUT, report, token_counter

from rebut.install.hosts import HOSTS
from rebut.install.skills import skills_for
from rebut.mcp.pages import page_of
from rebut.mcp.server import tool_list


def installed(host: str) -> tuple[int, int]:
    """Files and bytes, with the manifest."""
    with tempfile.TemporaryDirectory() as home:
        variables = dict.fromkeys(("HOME", "USERPROFILE", "REBUT_CONFIG_DIR"), home)
        subprocess.run([sys.executable, "-m", "rebut", "install", host], env=variables, check=True, capture_output=True)
        files = [path for path in Path(home).rglob("*") if path.is_file()]
        return len(files), sum(file.stat().st_size for file in files)


def long_texts() -> dict[str, str]:
    def joined(pattern: str) -> str:
        return "".join(file.read_text("utf-8") for file in sorted(CHECKOUT.glob(pattern)))

    chance = random.Random(0)
    return {
        "prose": joined("docs/*.md"),
        "code": joined("src/rebut/engine/*.py"),
        "Chinese": "".join(chr(chance.randrange(0x4E00, 0x9FFF)) for _ in range(20_000)),
        "base64": b64encode(chance.randbytes(50_000)).decode(),
    }


def main() -> int:
    tokens = token_counter()
    files, size = map(max, zip(*map(installed, HOSTS), strict=True))
    tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tool_list()]
    listed = tokens(json.dumps(tools, separators=(",", ":")))
    pages = {name: tokens(page_of(text, 1)) for name, text in long_texts().items()}
    skills = {path.parent.name: text.decode() for path, text in skills_for(HOSTS["claude"], None).items()}
    # A host has every skill's description in its context, and loads the body of the one that it uses.
    loaded = [skills["rebut"], *(text.split("---")[1] for name, text in skills.items() if name != "rebut")]
    to_start = listed + tokens("".join(loaded))
    rows = [
        (to_start <= 2500, f"skill text and tool list to start /cook:team: {to_start} tokens (2,500)"),
        (files < 40 and size < 200_000, f"the largest install: {files} files, {size / 1000:.1f} KB (40, 200 KB)"),
        (len(tools) <= 6 and listed <= 1500, f"the tool list: {len(tools)} tools, {listed} tokens (6, 1,500)"),
        (max(pages.values()) <= 10_000, f"tokens in a full page: {pages} (10,000)"),
    ]
    return report(rows)


if __name__ == "__main__":
    sys.exit(main())
