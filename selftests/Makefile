# SPDX-License-Identifier: GPL-2.0-only
#
# Builds and runs the tests. Every *_test.c, *_test.cc and *_test.sh below this directory is a suite.
#
# A C suite links harness/*.c and libaqs.so, unless a build.mk sets its NAME-src or NAME-uses. In
# addition to the variables in userlib/rules.mk, a build.mk here can set:
#
#   host-tests	+= NAME		the suite needs no module, and runs natively in the source tree
#   slow-tests	+= NAME		the suite runs only if TESTS names it, or with SLOW=1
#   derived-tests += NAME		the suite has no file of its own, and is the program NAME-path
#   NAME-needs	:= ...		targets to build for the suite; a script gets all except extras
#   NAME-files	:= ...		files, directories and host programs to copy to the guest
#
# A suite finds the built programs on PATH, the build tree in $AQS_BUILD, rating data in
# $RATINGS_DIR and the source tree in $AQS_SOURCE. The guest has only selftests/ and userlib/.

self := $(abspath $(lastword $(MAKEFILE_LIST)))
ifneq ($(filter %-arm64,$(KERNEL)),)
CROSS_COMPILE ?= aarch64-linux-gnu-
endif
include $(dir $(self))../userlib/rules.mk

vm := $(top)/selftests/vm
jobs = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
submake-flags = -f $(self) $(jobs)

RATINGS_DIR ?= $(top)/../shared/data
override RATINGS_DIR := $(abspath $(RATINGS_DIR))
default-timeout = $(if $(filter kasan kcsan %-arm64,$(KERNEL)),7200,1500)
TIMEOUT ?= $(if $(filter $(slow-tests),$(selected)),14400,$(default-timeout))

# Setting KERNEL, CPUS or CROSS_COMPILE selects the guest, even if the host has the module.
guest := $(if $(KERNEL)$(CPUS)$(CROSS_COMPILE),yes,$(if $(wildcard /dev/aqs),,yes))
kernel := $(or $(KERNEL),6.12)

# $(call with-module,OPTIONS) COMMAND runs COMMAND on the host or in the guest, whichever has the
# module. OPTIONS are passed to vm/run.
environment = env O=$(O) PATH="$(O)/bin:$$PATH" AQS_BUILD=$(O) AQS_SOURCE=$(top) \
	RATINGS_DIR=$(RATINGS_DIR) AQS_REQUIRE_DEVICE=1
with-module = $(environment) $(if $(guest),$(vm)/run --timeout $(TIMEOUT) --env RATINGS_DIR \
	--add $(top)/selftests --add $(top)/userlib $1 $(VMFLAGS) --)

cross-packages = $(clang) binutils-$1-linux-gnu libc6-dev-$2-cross libgcc-12-dev-$2-cross
i686-linux-gnu-toolchain := $(call cross-packages,i686,i386)
aarch64-linux-gnu-toolchain := $(call cross-packages,aarch64,arm64)
base-packages := binutils libc6-dev mawk $($(CROSS_COMPILE)toolchain)

# The flags and sources of every C suite. A build.mk can also use them for its other programs.
harness-cflags := -isystem $(O)/tools -I$(top)/selftests -I$(top)/selftests/harness \
	-I$(top)/userlib -Wno-sign-compare -Wno-missing-prototypes
harness-src := $(wildcard $(top)/selftests/harness/*.c)

$(call read-fragments,$(top)/selftests)
include $(vm)/module.mk

test-files := $(sort $(shell find $(top)/selftests -name '*_test.c' -o -name '*_test.cc' -o \
	-name '*_test.sh'))
test-name = $(basename $(notdir $1))
c-tests := $(call test-name,$(filter %.c %.cc,$(test-files)))

archives += libharness
libharness-src := $(harness-src)
libharness-cflags := $(harness-cflags)

# Tests share the harness's objects, except those that have their own compiler or flags.
define c-test
programs += $1
$1-path := $(O)/bin/$1
$1-src ?= $2 $(harness-src)
ifeq ($(value $1-cflags)$(value $1-cc),)
$1-objects := $$($1-objects) $$(call object-paths,libharness,$$(filter $(harness-src),$$($1-src)))
$1-src := $$(filter-out $(harness-src),$$($1-src))
endif
$1-uses ?= libaqs.so
$1-cflags += $(if $(filter %.cc,$2),$(filter-out %-prototypes,$(harness-cflags)),$(harness-cflags))
endef

define script-test
$1-path := $2
$1-needs += $(commands) $(filter-out $(c-tests),$(programs)) $(libraries) $(plugins)
endef

$(foreach f,$(filter %.c %.cc,$(test-files)),$(eval $(call c-test,$(call test-name,$f),$f)))
$(foreach f,$(filter %.sh,$(test-files)),$(eval $(call script-test,$(call test-name,$f),$f)))
$(make-rules)

$(foreach n,$(names),$(if $(filter $(O)/tools,$($n-cflags)),$(call objects,$n))): | $(O)/tools
$(O)/tools:
	$(call step,LN) dir=$$($(vm)/cache tools) && ln -sfn "$$dir" $@

tests := $(call test-name,$(test-files)) $(derived-tests)
$(foreach t,$(tests),$(if $(word 2,$(filter $t,$(tests))),$(error Two suites are named $t)))
ifdef TESTS
comma := ,
selected := $(addsuffix _test,$(patsubst %_test,%,$(subst $(comma), ,$(TESTS))))
$(foreach t,$(filter-out $(tests),$(selected)),$(error Unknown suite $t; the suites are: $(tests)))
else
selected := $(filter-out $(if $(SLOW),,$(slow-tests)),$(tests))
endif
ifdef MODULE_ONLY
selected := $(filter-out $(host-tests),$(selected))
endif
# A cross build has no library other than libc, so it omits suites that need packages.
ifdef CROSS_COMPILE
selected := $(filter-out $(host-tests),$(filter $(c-tests),$(selected)))
selected := $(foreach t,$(selected),$(if $(call packages-of,$t $($t-needs)),,$t))
endif
host-suites := $(filter $(host-tests),$(selected))
module-suites := $(filter-out $(host-tests),$(selected))
prerequisites := $(sort $(filter $(c-tests),$(selected)) $(foreach t,$(selected),$($t-needs)))
suite-paths = $(foreach t,$1,$($t-path))
add-options = $(addprefix --add ,$(sort $(foreach t,$1,$($t-files))))

# $(call require-packages,NAMES) installs the packages that building NAMES requires.
require-packages = $(vm)/require-packages $(base-packages) $(call packages-of,$1)

.PHONY: packages test test-debug test-matrix run_tests

all: $(filter-out $(extras) $(test-plugins),$(names))

packages:
	@$(call require-packages,$(names) $(tests))

test:
	@$(call require-packages,$(selected) $(prerequisites))
	@echo "Building $(words $(selected)) of $(words $(tests)) test suites"
	@$(MAKE) $(submake-flags) $(if $(V),,-s) run_tests

debug-runs := KERNEL=kasan KERNEL=kcsan
matrix-runs := KERNEL=6.12 KERNEL=6.1 KERNEL=7.3 KERNEL=6.12-rt CPUS=1 CPUS=4 \
	CROSS_COMPILE=i686-linux-gnu- KERNEL=6.12-arm64

test-debug test-matrix: test-%:
	+@$(vm)/run-steps $(patsubst %,'test MODULE_ONLY=1 %',$($*-runs))

run_tests: export AQS_TEST_ARGS = $(ARGS)
run_tests: $(prerequisites) $(if $(guest),$(if $(module-suites),module))
	@cd $(top) && { \
	$(if $(host-suites),$(environment) timeout --foreground $(TIMEOUT) \
		$(vm)/run-suites $(call suite-paths,$(host-suites));) \
	$(if $(module-suites),$(call with-module,$(call add-options,$(module-suites))) \
		$(if $(guest),,timeout --foreground $(TIMEOUT)) \
		$(vm)/run-suites $(call suite-paths,$(module-suites)) || echo "Bail out! The run failed";) \
	:; } 2>&1 | mawk -W interactive -v expected="$(selected)" -v verbose="$(V)" \
		-f $(vm)/summarize.awk
