# Needs only some python3. uv is installed under .tools, finds or fetches the Python that
# .python-version names, and builds .venv from uv.lock.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --frozen --all-extras
# Without bytecode, each process would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-slow test-all lint tables benchmark calibration

install: $(UV)
	$(UV) sync --frozen --no-dev --inexact $(addprefix --extra=,$(EXTRAS))

demo: $(UV)
	$(UV) run --frozen --no-dev measure demo

test: $(UV)
	$(RUN) pytest -n 2 -m "not slow and not thorough"

test-slow: $(UV)
	$(RUN) pytest -n 2 -m "slow and not thorough"

test-all: $(UV)
	$(RUN) pytest -n 2

lint: $(UV)
	$(UV) lock --check
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

tables: $(UV)
	$(RUN) env PYTHONPATH=tests python -m helpers.table_reference > docs/tables.md

benchmark: $(UV)
	$(RUN) python benchmarks/scorecard.py
	$(RUN) python benchmarks/limits.py
	$(RUN) python benchmarks/side_by_side.py
	$(RUN) python benchmarks/pipeline.py
	$(RUN) python benchmarks/segments.py
	$(RUN) python benchmarks/daily.py
	$(RUN) python benchmarks/tv.py
	$(RUN) python benchmarks/incrementality.py
	$(RUN) python benchmarks/incrementality.py 2e6 20000
	$(RUN) python benchmarks/series.py
	$(RUN) python benchmarks/kpi_change.py
	$(RUN) python benchmarks/auctions.py

calibration: $(UV)
	$(RUN) python benchmarks/calibration.py
	$(RUN) python benchmarks/calibration_features.py
	$(RUN) python benchmarks/calibration_plan.py
	$(RUN) python benchmarks/calibration_tv.py
	$(RUN) python benchmarks/calibration_incrementality.py
	$(RUN) python benchmarks/calibration_impact.py
	$(RUN) python benchmarks/calibration_kpi_change.py
	$(RUN) python benchmarks/calibration_marketplace.py
	$(RUN) python benchmarks/calibration_checks.py
	$(RUN) python benchmarks/calibration_feeds.py damaged 15 2000
	$(RUN) python benchmarks/calibration_feeds.py healthy 60 2000

# In this folder pyenv would follow .python-version, and fail if it lacks that Python.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.tools"
	.tools/bin/pip install --quiet "uv>=0.14,<0.15"
