# Every target sets up what it needs in .venv. Without uv on the PATH, pip puts one in .uv.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.uv/bin/uv)
READY := .venv/.ready
OLDEST := .venv-lower-bounds
COMPILER ?= .venv-cuda-compiler
COMPILER_JAX ?= 0.11.2

.PHONY: demo test test-slow test-lower-bounds gpu-compile lint lock

demo: $(READY)
	.venv/bin/python examples/demo.py

test: $(READY)
	.venv/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder

test-slow: $(READY)
	.venv/bin/pytest -m slow

# The oldest version that pyproject.toml allows of each dependency, in an environment of its own.
test-lower-bounds: | $(UV)
	$(UV) venv --quiet --clear $(OLDEST)
	$(UV) pip install --quiet --python $(OLDEST) --resolution lowest-direct --only-binary :all: \
		--extra parquet --extra spss -r pyproject.toml
	$(UV) pip install --quiet --python $(OLDEST) --no-deps .
	cd $(OLDEST) && set -ex && \
		bin/bayes-mrmc analyze --help > help.txt && \
		bin/bayes-mrmc simulate HH-1.5 --studies 200 --write-study study.csv --checkpoint run && \
		bin/bayes-mrmc analyze study.csv --report report.html --save fit.nc --roc roc.csv && \
		bin/bayes-mrmc simulate fit.nc --studies 200 --json > simulated.json && \
		bin/python -c "import arviz; arviz.summary(arviz.from_netcdf('fit.nc'))"

# Every GPU program, compiled for an H100 on any Linux machine. No card or driver is needed.
gpu-compile: | $(UV)
	$(UV) venv --quiet --allow-existing $(COMPILER)
	$(UV) pip install --quiet --python $(COMPILER) -r pyproject.toml jax==$(COMPILER_JAX) \
		jaxlib==$(COMPILER_JAX) jax-cuda13-plugin==$(COMPILER_JAX) \
		nvidia-cuda-nvcc nvidia-nvvm nvidia-cuda-runtime nvidia-cuda-nvdisasm
	PYTHONPATH=. $(COMPILER)/bin/python benchmarks simulation_compile $(ONLY)

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/ty check

lock: | $(UV)
	$(UV) pip compile pyproject.toml --group dev --universal --python-version 3.12 \
		--generate-hashes --custom-compile-command "make lock" --quiet -o requirements.lock

$(READY): pyproject.toml requirements.lock | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv -r requirements.lock -e .
	.venv/bin/python -m compileall -q bayes_mrmc
	touch $@

.uv/bin/uv:
	$(PYTHON) -m pip install --quiet --target .uv uv
