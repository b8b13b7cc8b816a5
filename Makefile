PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed

# PyPI's Linux build of torch brings gigabytes of CUDA libraries, which only an NVIDIA GPU can use.
# Without one, PyTorch's CPU build is taken if it can be reached. TORCH=cpu insists on it, and TORCH=pypi takes PyPI's.
TORCH ?= $(shell [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1 && echo auto || echo pypi)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
INSTALL_CPU_TORCH := $(BIN)/pip install --quiet --no-deps $(shell grep '^torch==' constraints.txt)+cpu

.PHONY: run test pins

run: $(INSTALLED)
	$(BIN)/forecastd demo

test: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
ifneq ($(TORCH),pypi)
	@# pip's own sources come first, as a mirror or a folder of wheels may have this build.
	@$(INSTALL_CPU_TORCH) 2>/dev/null || $(INSTALL_CPU_TORCH) --retries 1 --index-url $(TORCH_INDEX) \
		|| { echo "Cannot get torch's CPU build. PyPI's takes 5 GB more." >&2; [ $(TORCH) = auto ]; }
endif
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[train,plot]"
	touch $@

# Record the versions now in .venv. The build tag goes, so that torch resolves on any machine.
pins:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' | grep -v -i -E '^(nvidia|cuda|triton)' > constraints.txt
