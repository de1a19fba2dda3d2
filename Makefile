PYTHON ?= python3
SCENARIO ?= spike
ARGS ?=
VENV ?= .venv
POLICIES ?= adaptive,predictive,autopilot,phpa,crane,oracle

CAPSIM := $(VENV)/bin/capsim
INSTALLED := $(VENV)/.installed
DEV_INSTALLED := $(VENV)/.dev-installed
LOWEST := $(VENV)-lowest
PARALLEL := --numprocesses auto --maxprocesses 8 --dist worksteal
PARTS := echo monitoring predictor scaler
MODES := reactive predictive
BENCH := $(VENV)/bin/python -m benchmarks
LIVE_TEST := $(VENV)/bin/pytest -m live -s -rs
LIVE_SPIKE := spike --mode reactive,predictive --repeats 1
LIVE_BURSTS := examples/timer-bursts/timer-bursts.yaml --mode rival,adaptive,dearer-rival --repeats 3
TIMED := speed tune-speed nodes logs scheduling pending gym
BENCHMARKS := $(TIMED) policies policies-check no-history forecasters remedies maint failures scaling-agent \
	scheduling-agent spike bursts effects validation hpa screening tuning sizing scan \
	killed soak failover chart scan-live placement
NEED_TRACES = $(or $(TRACES),$(error Give TRACES=FOLDER, with the files that docs/method/results.md names))

# With it set, each of the tests' many processes would compile every module anew.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help run paper test test-slow test-docs test-full test-lowest test-live test-live-full lint format docs \
	bench $(BENCHMARKS:%=bench-%) \
	build-cli cluster-up cluster-down $(PARTS:%=deploy-%) $(MODES:%=mode-%)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z].*## / {printf "  %-23s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

run: $(INSTALLED) ## Set the policies against the best tuned HPA on SCENARIO: live if capsim's cluster is up, else simulated
	$(CAPSIM) run $(SCENARIO) --mode reactive,predictive,adaptive --equal-cost $(ARGS)

COMPARISON = --mode reactive,$(POLICIES) --equal-cost --repeats 3 --settings examples/paper/service.yaml \
	--plot-format pdf --out reports/paper $(ARGS)

paper: $(INSTALLED) ## Set POLICIES against the best tuned HPA on three public traces, as LaTeX and PDF in reports/paper
	mkdir -p reports/paper
	$(CAPSIM) sweep examples/paper/periodic.yaml examples/paper/smooth.yaml examples/paper/erratic.yaml \
		$(COMPARISON) --format latex >reports/paper/table.part
	mv reports/paper/table.part reports/paper/table.tex
	$(CAPSIM) run examples/paper/periodic.yaml --backend sim $(COMPARISON) >reports/paper/periodic.txt
	@sed -n 's/^% //p' reports/paper/table.tex
	@echo && ls reports/paper/*.tex reports/paper/*.pdf

test: $(DEV_INSTALLED) ## Run the quick tests of every package
	$(VENV)/bin/pytest $(PARALLEL) $(ARGS)

test-slow: $(DEV_INSTALLED) ## Run the other tests that need no cluster: long simulations, servers and the browser
	$(VENV)/bin/pytest $(PARALLEL) --ignore tests/docs -m "slow and not live and not full" $(ARGS)

test-docs: $(DEV_INSTALLED) ## Run the commands and the Python in the docs, and check the links of their site
	$(VENV)/bin/pytest $(PARALLEL) tests/docs -m "slow and not full" $(ARGS)

test-full: $(DEV_INSTALLED) ## Run the longest tests that need no cluster: the tutorial's figures, and more of the scan
	$(VENV)/bin/pytest $(PARALLEL) -m "full and not live" $(ARGS)

test-lowest: $(DEV_INSTALLED) ## Run the tests with the lowest versions that pyproject.toml admits
	$(VENV)/bin/uv venv --quiet --clear --python $(VENV)/bin/python $(LOWEST)
	$(VENV)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[dev]'
	$(LOWEST)/bin/pytest $(PARALLEL) --ignore tests/docs -m "not live" $(ARGS)

test-live: $(DEV_INSTALLED) ## Run a short experiment on real kind
	$(VENV)/bin/pytest tests/live -m "live and not full" $(ARGS)

test-live-full: $(DEV_INSTALLED) ## Run every live test, the long ones too
	$(VENV)/bin/pytest tests/live -m live $(ARGS)

lint: $(DEV_INSTALLED) ## Check style, types and the direction of imports
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

format: $(DEV_INSTALLED) ## Mend what ruff can
	$(VENV)/bin/ruff check --fix-only .
	$(VENV)/bin/ruff format .

docs: $(DEV_INSTALLED) ## Generate the reference of settings and commands, and build the manual into site/
	$(VENV)/bin/python -m tools.manual
	$(VENV)/bin/mkdocs build

bench: ## Run the timing benchmarks, one after another
	$(MAKE) --jobs 1 $(TIMED:%=bench-%)

bench-speed: $(DEV_INSTALLED) ## Time the simulator, beside SimPy and Ciw
	$(BENCH).speed

bench-tune-speed: $(DEV_INSTALLED) ## Time tune by traffic and by cores
	$(BENCH).scale $(ARGS)

bench-nodes: $(DEV_INSTALLED) ## Time a simulated day with and without node pools
	$(BENCH).nodes $(ARGS)

bench-logs: $(DEV_INSTALLED) ## Time reading request logs of ten million lines
	$(BENCH).logs $(ARGS)

bench-scheduling: $(DEV_INSTALLED) ## Time the scheduler's built-in plugins against per-node Python
	$(BENCH).scheduling $(ARGS)

bench-pending: $(DEV_INSTALLED) ## Time the scheduler with a short queue and a long one
	$(BENCH).pending $(ARGS)

bench-gym: $(DEV_INSTALLED) ## Time the gym environments beside CartPole
	$(BENCH).gym $(ARGS)

bench-policies: $(DEV_INSTALLED) ## Print each policy's results on 19 traces; with TRACES=FOLDER, measure missing rows first
	$(BENCH).policies $(TRACES:%=--traces %) $(ARGS)

bench-policies-check: $(DEV_INSTALLED) ## Measure a random sample of those results again; needs TRACES
	$(BENCH).policies --traces $(NEED_TRACES) --check 3 $(ARGS)

bench-no-history: $(DEV_INSTALLED) ## Set adaptive, with no history, against its best rival; needs TRACES
	$(BENCH).no_history $(NEED_TRACES) $(ARGS)

bench-forecasters: $(DEV_INSTALLED) ## Score the forecasters on public traces; needs TRACES
	$(BENCH).forecasters $(NEED_TRACES) $(ARGS)

bench-remedies: $(DEV_INSTALLED) ## Compare a tuned HPA, headroom and prediction when pods wait for nodes
	$(BENCH).remedies $(ARGS)

bench-maint: $(DEV_INSTALLED) ## Compare Maint with kube-scheduler's scores during node drains
	$(BENCH).maint $(ARGS)

bench-failures: $(DEV_INSTALLED) ## Simulate failures of a policy that is delivered as a metric
	$(BENCH).failures

bench-scaling-agent: $(DEV_INSTALLED) ## Train the example's scaling agent, and set it against its best rival
	$(BENCH).scaling_agent

bench-scheduling-agent: $(DEV_INSTALLED) ## Train the example's scheduling agent, and set it against the baselines
	$(VENV)/bin/python examples/gym/train_scheduler.py $(ARGS)

bench-spike: $(DEV_INSTALLED) ## Print the recorded live spike; with LIVE=FOLDER, run it on kind first
	$(if $(LIVE),$(CAPSIM) run $(LIVE_SPIKE) --backend cluster --out $(LIVE) $(ARGS))
	$(BENCH).recorded spike $(LIVE)

bench-bursts: $(DEV_INSTALLED) ## Print the recorded live timer bursts; with LIVE=FOLDER, run them on kind first
	$(if $(LIVE),$(CAPSIM) run $(LIVE_BURSTS) --backend cluster --out $(LIVE) $(ARGS))
	$(BENCH).recorded bursts $(LIVE)

bench-effects: $(DEV_INSTALLED) ## Compare the simulator with the recorded live runs of each effect
	$(BENCH).fidelity $(ARGS)

bench-validation: $(DEV_INSTALLED) ## Compare the simulator with the recorded live runs of policies
	$(BENCH).recorded validation $(ARGS)

bench-hpa: $(DEV_INSTALLED) ## Replay the real HPA controller's recorded decisions
	$(VENV)/bin/pytest -v tests/autoscalers/hpa/test_replay.py -k decisions_of_the_real $(ARGS)

bench-screening: $(DEV_INSTALLED) ## Compare the screening model with the simulator
	$(BENCH).screening $(ARGS)

bench-tuning: $(DEV_INSTALLED) ## Compare tune's choice with an exhaustive search; ARGS=pools for node pools
	$(BENCH).tuning $(ARGS)

bench-sizing: $(DEV_INSTALLED) ## Compare the p95 of capsim size with the simulator's
	$(BENCH).sizing $(ARGS)

bench-scan: $(DEV_INSTALLED) ## Scan a week of 44 services whose truth is known, on a real Prometheus
	$(BENCH).scan $(ARGS)

bench-scan-live: $(DEV_INSTALLED) ## Live: scan a service, apply the advice and measure it
	$(LIVE_TEST) tests/live/test_scan.py -k as_the_scan_said $(ARGS)

bench-placement: $(DEV_INSTALLED) ## Live: compare the simulated scheduler with kube-scheduler
	$(LIVE_TEST) -v tests/live/with_workers/test_kube_profile.py tests/live/with_workers/test_budgets.py $(ARGS)

bench-killed: $(DEV_INSTALLED) ## Live: kill capsim's parts as a spike begins
	$(LIVE_TEST) tests/live/test_killed.py $(ARGS)

bench-soak: $(DEV_INSTALLED) ## Live: run the chart through an hour of faults; needs KEDA on the cluster
	$(LIVE_TEST) tests/live/chart/test_soak.py $(ARGS)

bench-failover: $(DEV_INSTALLED) ## Live: time the scaler's change of leader
	$(LIVE_TEST) tests/live/chart/test_failover.py $(ARGS)

bench-chart: $(DEV_INSTALLED) ## Live: measure the chart's CPU, memory and lag with 20 and 200 services
	$(BENCH).fleet $(ARGS)

build-cli: $(INSTALLED) ## Leave the command at ./bin/capsim
	mkdir -p bin
	ln -sf ../$(CAPSIM) bin/capsim

cluster-up: $(INSTALLED) ## Create the kind cluster, with metrics-server
	$(CAPSIM) cluster up

deploy-echo: ## Deploy the service under load, and its HPA
deploy-monitoring: ## Deploy Prometheus, kube-state-metrics and Grafana
deploy-predictor: ## Deploy the predictor
deploy-scaler: ## Deploy the scaler, in predictive mode
$(PARTS:%=deploy-%): deploy-%: $(INSTALLED)
	$(CAPSIM) deploy $* --scenario $(SCENARIO)

mode-reactive: ## Pin the HPA's floor at base
mode-predictive: ## Let the floor follow the predictor
$(MODES:%=mode-%): mode-%: $(INSTALLED)
	$(CAPSIM) mode $*

cluster-down: $(INSTALLED) ## Delete the cluster
	$(CAPSIM) cluster down

$(VENV)/.made:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "capsim needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(INSTALLED): pyproject.toml | $(VENV)/.made
	$(VENV)/bin/python -m pip install --quiet --no-compile --editable .
	@touch $@

# uv installs the tools of a developer in a fraction of pip's time.
$(DEV_INSTALLED): pyproject.toml | $(VENV)/.made
	$(VENV)/bin/python -m pip install --quiet uv
	$(VENV)/bin/uv pip install --quiet --python $(VENV) --editable '.[dev]'
	@touch $(INSTALLED) $@
