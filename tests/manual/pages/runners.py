from pathlib import Path

from projects import write

from manual.jotter import enter_jotter

FILES = {
    "services/api/pyproject.toml": "[tool.pytest.ini_options]\n",
    "services/api/test_api.py": "def test_add():\n    pass\n\n\ndef test_search():\n    pass\n",
    "services/sync/pyproject.toml": "[tool.pytest.ini_options]\n",
    "services/sync/test_sync.py": "def test_sync():\n    pass\n",
}


def set_up(reader):
    enter_jotter(reader)
    write(Path.cwd(), FILES)
