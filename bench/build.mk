# SPDX-License-Identifier: MIT
# Sub-makes, because the build files look for tools that deps-packages may only just have installed.

RUN_PYTHON := PYTHONPATH=emu:bench /usr/bin/python3

.PHONY: bench demo
# `make bench BENCH=turnaround` runs the named benchmarks only.
bench: deps-packages
	@$(MAKE) --silent $(PARALLEL) all guest-programs emulator
	@$(RUN_PYTHON) -m tickwire_bench $(BENCH)

demo: deps-packages
	@echo 'Building tickwire and its emulator. The first time, this takes some minutes.'
	@$(MAKE) --silent $(PARALLEL) all emulator
	@$(RUN_PYTHON) examples/demo.py
