# SPDX-License-Identifier: GPL-2.0-only

step_test-src := $(addprefix $(here)/,step_test.c slot_lock.c tracee.c) \
	$(wildcard $(here)/scenario_*.c) $(harness-src)
# Only the library is single-stepped, and its fast paths are the same code as the inline ones.
step_test-cflags := -DAQS_NO_INLINE
# With lazy binding, each tracee would be single-stepped through the dynamic linker.
step_test-ldflags := -Wl,-z,now

slow-tests += sweep_test
sweep_test-needs := step_test

$(eval $(call raw-test,allocation_test))
