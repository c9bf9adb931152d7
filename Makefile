PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
export TORCH ?= torch
RUN = scripts/in_env.sh $(VENV)

.PHONY: demo test test-python lint bench

demo: ## SVA then CCA on the bundled data; needs no R
	@scripts/setup_python.sh $(PYTHON) $(VENV)
	$(RUN) python vignettes/demo.py

test: test-python ## set up Python and R, and run every test
	$(RUN) scripts/check_r.sh

test-python:
	@scripts/setup_r.sh
	@scripts/setup_python.sh $(PYTHON) $(VENV) test
	$(RUN) python -m pytest --numprocesses 2

lint:
	@scripts/setup_r.sh
	@scripts/setup_python.sh $(PYTHON) $(VENV) lint
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) Rscript -e 'lints <- lintr::lint_dir("."); print(lints); quit(status = length(lints) > 0)'

bench: ## time each workload beside the installed peers; WORKLOADS="cca-tall sva-fit" picks some
	@scripts/setup_r.sh
	@scripts/setup_python.sh $(PYTHON) $(VENV) bench
	$(RUN) python -m benchmarks.speed $(WORKLOADS)
