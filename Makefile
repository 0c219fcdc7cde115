PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN = $(VENV)/bin
EVSR ?= $(BIN)/evsr
INSTALLED = $(VENV)/.installed

.PHONY: help install demo test lint fuzz bench models samples batch clean

help:
	@echo "make install   create $(VENV) with evsr and the development tools"
	@echo "make demo      run both methods on the sample data, and draw the result"
	@echo "make test      lint, type-check and test"
	@echo "make batch IN=dir OUT=dir SCALE=3   upscale every recording in a folder"
	@echo "make bench     time evsr beside faery and other readers"
	@echo "make fuzz      feed each parser 100,000 damaged files"
	@echo "make models    rebuild the shipped models from the simulator"
	@echo "make samples   rebuild sample_data/ and the README's picture"

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

SAMPLE = sample_data/shapes.aedat
DEMO = out/demo

demo: $(INSTALLED)
	$(EVSR) info $(SAMPLE)
	$(EVSR) upscale-spatial $(SAMPLE) --scale 3 -o $(DEMO)/more_pixels.h5 --metrics -
	$(EVSR) upsample-temporal $(SAMPLE) --rate 4 -o $(DEMO)/more_events.aedat4 --metrics -
	$(EVSR) render $(SAMPLE) $(DEMO)/more_pixels.h5 $(DEMO)/more_events.aedat4 -o $(DEMO)/before_after.png \
		--label "simulated input" --label "upscale-spatial --scale 3" --label "upsample-temporal --rate 4"
	@echo "Before and after: $(DEMO)/before_after.png"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Kernels with bounds checks get their own cache, so that they never slow a real run.
CHECKED = NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(abspath $(VENV))/checked-kernels

test: lint
	rm -rf $(VENV)/checked-kernels
	$(CHECKED) $(BIN)/pytest --quiet --numprocesses auto

fuzz: $(INSTALLED)
	$(CHECKED) $(BIN)/python -m tests.fuzz

bench: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --editable ".[dev,bench]"
	$(BIN)/python -m tests.benchmarks.speed $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m tests.benchmarks.containers)
	$(if $(ARGS),,$(BIN)/python -m tests.benchmarks.loading)
	$(if $(ARGS),,$(BIN)/python -m tests.benchmarks.live)

models: $(INSTALLED)
	$(BIN)/python -m evsr.training

samples: $(INSTALLED)
	$(BIN)/python -m evsr.training.samples sample_data
	$(MAKE) demo
	cp $(DEMO)/before_after.png docs/before_after.png

clean:
	rm -rf out build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find evsr tests -name __pycache__ -prune -exec rm -r {} +

# ---- Batch: copy from here to the end into your own Makefile, set EVSR = evsr, and drop $(INSTALLED). ----

IN ?= sample_data
OUT ?= out/batch
SCALE ?= 2
OPTIONS ?=
EXTENSIONS ?= aedat aedat4 h5 hdf5 raw dat es bin bs2 npy npz

# walk.aedat becomes walk.aedat.h5, so walk.aedat4 beside it cannot clash. Make cannot hold a space in a name.
FROM = $(IN:%/=%)
INTO = $(OUT:%/=%)
FOUND = find -L '$(FROM)' -type f ! -name '.*' ! -path '$(INTO)/*' \( $(EXTENSIONS:%=-iname '*.%' -o) -false \)
SETTINGS = --scale $(SCALE) $(OPTIONS)

ifneq ($(filter batch,$(MAKECMDGOALS)),)
ifneq ($(shell $(FOUND) | grep '[[:space:]]')$(word 2,$(INTO)),)
$(error Make cannot handle spaces in names; run: evsr upscale-spatial '$(IN)' -o '$(OUT)' --to h5)
endif
RECORDINGS := $(or $(shell $(FOUND)),$(error found no recordings in $(IN)))

batch: $(RECORDINGS:$(FROM)/%=$(INTO)/%.h5)

$(INTO)/%.h5: $(FROM)/% $(INTO)/.settings | $(INSTALLED)
	$(EVSR) upscale-spatial '$<' -o '$@' $(SETTINGS) --threads 1

# Rewritten only when the settings change, which then redoes every output.
ifneq ($(shell cat '$(INTO)/.settings' 2>/dev/null),$(strip $(SETTINGS)))
.PHONY: $(INTO)/.settings
endif
$(INTO)/.settings:
	mkdir -p '$(INTO)' && echo '$(strip $(SETTINGS))' > '$@'
endif
