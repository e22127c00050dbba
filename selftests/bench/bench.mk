# SPDX-License-Identifier: GPL-2.0-only
#
# make bench and make bench-quick. docs/performance.md describes the variables.

.PHONY: bench bench-build bench-quick

# The program that runs on a host without the module.
host-bench := aqs-bench-hosted
bench-needs := $(bench-programs) $(filter funksvd,$(commands))
bench-options = --cells "$$bench_cases" --peers "$$bench_implementations" \
	$(addprefix --ms ,$(MS)) $(addprefix --repeats ,$(REPEATS)) \
	$(if $(PIN),--pin) $(if $(QUICK),--quick)

bench-build:
	@$(call require-packages,$(bench-needs)) python3-matplotlib python3-tabulate
	@$(MAKE) $(submake-flags) $(bench-needs) $(if $(NATIVE),,$(if $(guest),module))

# The patterns are passed in the environment, so that neither make nor the shell expands them.
unexport CELLS PEERS
bench bench-quick: export bench_cases := $(value CELLS)
bench bench-quick: export bench_implementations := $(value PEERS)
bench bench-quick: private SHELL := bash
bench bench-quick: private .SHELLFLAGS := -o pipefail -c
bench: private TIMEOUT := 7200
bench: bench-build
	@{ $(if $(guest)$(NATIVE),$(environment) $(host-bench) $(bench-options);) \
	$(if $(NATIVE),,$(call with-module,--pin) aqs-bench $(bench-options);) \
	} | $(bench-dir)/report $(if $(ALL),--verbose) $(O)/bench

# Measure only the rates of the thread cases, on the host, and write no files.
bench-quick:
	@$(call require-packages,$(host-bench) funksvd) python3-tabulate
	@$(MAKE) $(submake-flags) -s $(host-bench) funksvd
	@$(environment) $(host-bench) --threads --quick $(bench-options) | \
		$(bench-dir)/report $(if $(ALL),--verbose)
