# SPDX-License-Identifier: GPL-2.0-only

torture_test-src := $(here)/torture_test.c $(wildcard $(here)/workload_*.c) \
	$(top)/selftests/fault/slot_lock.c $(harness-src)

$(eval $(call raw-test,fuzz_test,$(here)/fuzz.c))

reference_test-src := $(wildcard $(here)/reference_*.c) $(harness-src)

slow-tests += mq_long_kill_test
mq_long_kill_test-needs := mq_kill_test
