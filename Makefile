PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint docs bench paper

demo: $(INSTALLED)
	$(BIN)/python train.py --config=demo --workdir=runs/demo
	$(BIN)/python export.py --workdir=runs/demo --export_dir=runs/demo/export

test: $(INSTALLED)
	$(BIN)/python -m pytest -q -rs --numprocesses=2 --dist=loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

# For example: make bench OFFICE31=path/to/office31 BENCH="--cases head help"
bench: $(INSTALLED) .venv-bench/installed
	$(BIN)/python -m benchmarks $(BENCH)

# For a GPU: make paper OFFICE31=path/to/office31 OFFICE_HOME=path/to/office_home
PAPER = $(BIN)/fisher-da benchmark --config=paper --seeds=0,1
paper: $(INSTALLED)
	$(BIN)/pip install --quiet --requirement requirements.txt --editable ".[gpu]"
	$(PAPER) --data="$(OFFICE31)" --workdir=runs/paper/office31 \
		--studies=methods,ablation,source_fraction,sensitivity
	$(PAPER) --data="$(OFFICE_HOME)" --workdir=runs/paper/office_home --steps=25004

.venv-bench/installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --requirement $<
	touch $@

$(INSTALLED): requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
