PYTHON ?= python3
BIN := .venv/bin
EXTRAS := cluster,dev,docs,lightgbm,minari,onnx,tensorboard

.PHONY: demo docs test install

demo: install
	$(BIN)/fabdispatch demo --out demo

docs: install
	$(BIN)/mkdocs build

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadgroup

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
