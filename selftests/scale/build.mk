# SPDX-License-Identifier: GPL-2.0-only

wakeup_count_test-src := $(here)/wakeup_count_test.c $(here)/../races/trap.c $(harness-src)
