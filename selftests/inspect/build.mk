# SPDX-License-Identifier: GPL-2.0-only

define aqsctl-c-test
$1-src := $(here)/$1.c $(here)/ctl.c $(harness-src)
$1-needs += aqsctl
$1-ldflags := -ljansson
$1-packages := libjansson-dev
endef
$(foreach t,deadlocks held limits locks metrics privacy retry scale stacks top unqueued,\
	$(eval $(call aqsctl-c-test,inspect_$t_test)))
# With frame pointers, unwinding needs a register that only a stopped thread reveals.
$(here)/inspect_stacks_test.c-cflags := -g -fno-omit-frame-pointer -fno-optimize-sibling-calls
slow-tests += inspect_scale_test

# The program that docs/inspecting.md diagnoses.
programs += deadlock_demo
deadlock_demo-src := $(here)/deadlock_demo.c
deadlock_demo-uses := libaqs.so

# aqsctl built for a different ABI version, to test that the mismatch is diagnosed.
extras += aqsctl-next
aqsctl-next-src := $(aqsctl-src)
aqsctl-next-uses := $(aqsctl-uses)
aqsctl-next-cflags = $(aqsctl-cflags) -O0 -include $(top)/selftests/inspect/next_abi.h
aqsctl-next-ldflags := $(aqsctl-ldflags)
aqsctl-next-packages := $(aqsctl-packages)

extras += abba
abba-src := $(here)/abba.cc
abba-packages := g++

aqsctl_test-needs += aqsctl-next abba
aqsctl_test-files := bash gc jq strip
aqsctl_test-packages := binutils graphviz jq
