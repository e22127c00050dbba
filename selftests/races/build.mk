# SPDX-License-Identifier: GPL-2.0-only

interleaving_test-src := $(here)/interleaving_test.c $(here)/trap.c $(harness-src)
stalled_holder_test-src := $(here)/stalled_holder_test.c $(here)/trap.c $(harness-src)
owner_exit_test-src := $(here)/owner_exit_test.c $(here)/trap.c $(harness-src)
queue_size_test-src := $(here)/queue_size_test.c $(here)/trap.c $(harness-src)
queue_close_test-src := $(here)/queue_close_test.c $(here)/trap.c $(harness-src)
sync_release_test-src := $(here)/sync_release_test.c $(here)/trap.c $(harness-src)
barrier_spin_test-src := $(here)/barrier_spin_test.c $(here)/trap.c $(harness-src)
park_spin_test-src := $(here)/park_spin_test.c $(here)/trap.c $(harness-src)
