# Needs Python 3.11 or later, git and make. Everything else is installed into .venv and .tools.
PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),.venv/Scripts,.venv/bin)
READY := .venv/.ready
# `make UV=uv` installs with uv, which is several times as fast as pip.
INSTALL := $(if $(UV),"$(UV)" pip install --python .venv,$(BIN)/python -m pip install)
TEST_MODEL := local:HuggingFaceTB/SmolLM2-360M-Instruct
NODE_TOOLS := @fission-ai/openspec@1.13.2 @microsoft/jest-sarif@1.0.0-beta.0 skills@1.7.4 \
  @octokit/openapi@24.0.0 @octokit/graphql-schema@16.0.0
AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 \
  @github/copilot@1.0.102 opencode-ai@1.19.5 @modelcontextprotocol/inspector@2.12.0
# One worker more than two cores, since many tests spend time waiting for another process.
PARALLEL := -n 3 --dist loadgroup
PYTEST := $(BIN)/python scripts/in_memory.py $(BIN)/python -m pytest -q $(PARALLEL)

# Without bytecode, each of the many processes that the tests start would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: docs stacks rivals fuzz sweeps campaign demo fleet test quick lint format bench install-check test-model test-tools test-agents pins

demo: $(READY)
	$(BIN)/rebut -C examples/jotter debate "Where should Jotter store its notes?" \
	  --option SQLite --option PostgreSQL --topic performance \
	  --constraint "It must work offline, with no server to install." --model local

test: $(READY) test-model test-tools
	$(PYTEST) -m "not embedded and not agents and not stacks"
	$(BIN)/python -m pytest -q -m embedded
	$(BIN)/python scripts/offline.py $(BIN)/python -m pytest -q $(PARALLEL) -m agents

# Everything but the tests marked slow, the embedded model, the real coding agents and the real toolchains.
quick: $(READY)
	$(PYTEST) -m "not slow and not embedded and not agents and not stacks"

# A small project for each test runner, with its real toolchain. Needs micromamba, npm, cargo and Maven.
stacks: $(READY)
	$(BIN)/python scripts/stack_tools.py
	$(BIN)/python -m pytest -q -m stacks tests/stacks

sweeps: $(READY)
	EVERY_EVENT=1 $(PYTEST) tests/test_resume.py tests/test_resume_work.py tests/test_workflow_recovery.py
	COIN_TOSSES=200 $(PYTEST) tests/test_proofs.py -k real_coin

campaign: $(READY)
	CAMPAIGN_SEEDS=0-999 $(PYTEST) tests/test_fault_campaign.py

fuzz: $(READY)
	FUZZ_EXAMPLES=5000 $(PYTEST) tests/test_fuzz.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/plain_code.py
	$(BIN)/python scripts/lint_ci.py

# The one page of the manual that is generated.
docs: $(READY)
	$(BIN)/python scripts/results_reference.py

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: $(READY)
	@status=0; for name in debate caching search diffs growth hosts scale load throughput; do \
	  $(BIN)/python benchmarks/$$name.py || status=1; done; exit $$status

rivals: $(READY) $(foreach name,langgraph autogen crewai,.tools/rivals/$(name)/.ready)
	$(BIN)/python benchmarks/frameworks.py

.tools/rivals/%/.ready: benchmarks/rivals/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -r $<
	@touch $@

# PostgreSQL and Temporal on loopback, until Ctrl-C.
fleet: $(READY)
	$(BIN)/python scripts/fleet.py

install-check: $(READY) test-model
	REBUT_CACHE_DIR="$(CURDIR)/.tools/cache" PYTHONPATH=tests $(BIN)/python scripts/install_check.py $(TEST_MODEL)

# Tests reach only loopback, so their model is fetched first. Without it, the tests that need it skip.
test-model: $(READY)
	-REBUT_CACHE_DIR="$(CURDIR)/.tools/cache" $(BIN)/rebut doctor --model $(TEST_MODEL)

# Needs Node 20.19 or later. Without it, the tests that need these tools skip.
test-tools: .tools/node/.ready

.tools/node/.ready: Makefile
	-npm install --silent --no-audit --no-fund --ignore-scripts --prefix .tools/node $(NODE_TOOLS) && touch $@
	@# The tests read none of these, which take 350 MB.
	@rm -f .tools/node/node_modules/@octokit/openapi/generated/*.deref.json

# The makers' coding agents and the MCP Inspector (1.5 GB). Needs Node 22.19 or later. Without them, their tests skip.
test-agents: .tools/agents/.ready

.tools/agents/.ready: Makefile
	npm install --silent --no-audit --no-fund --prefix .tools/agents $(AGENTS)
	ln -sf "$$(node -p process.execPath)" .tools/agents/node_modules/.bin/node
	@touch $@

# Needs uv.
pins:
	uv pip compile -q pyproject.toml --group dev --all-extras --universal --python-version 3.11 --upgrade \
	  --no-header --no-annotate -o requirements.txt

$(READY): pyproject.toml requirements.txt
	@$(PYTHON) -c "import sys; sys.exit(0 if sys.version_info >= (3, 11) else 'Rebut needs Python 3.11 or later. Name one: make PYTHON=python3.12')"
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet -r requirements.txt -e .
	@touch $@
