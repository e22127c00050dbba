# SPDX-License-Identifier: GPL-2.0-only

slow-tests += holds_test

# Only the children of load_test load the library, because loading it prevents an unload.
load_test-src := $(here)/load_test.c
load_test-uses :=
load_test-needs += libaqs

uring_test-ldflags := -luring
uring_test-packages := liburing-dev

# mixed_peer.c is linked statically with libaqs for three ABIs, whose processes share objects.

peers := peer-64 peer-32 peer-musl
extras += $(peers)
mixed_test-needs += $(peers)
$(foreach p,$(peers),$(eval $p-src := $(here)/mixed_peer.c $(libaqs-src))$(eval $p-ldflags := -static))

peer-32-cc := $(clang) --target=i686-linux-gnu
peer-32-packages := $(i686-linux-gnu-toolchain)

# musl-gcc wraps the compiler that REALGCC names. musl has no kernel headers of its own.
peer-musl-cc := REALGCC=$(lastword $(CC)) musl-gcc -idirafter /usr/include \
	-idirafter /usr/include/x86_64-linux-gnu
peer-musl-packages := musl-tools

archives += libunwind_exception
libunwind_exception-src := $(here)/unwind_exception.cc
unwind_test-uses := libaqs.so libunwind_exception.a
unwind_test-ldflags := -lstdc++
unwind_test-packages := g++
unwind_sync_test-uses := $(unwind_test-uses)
unwind_sync_test-ldflags := $(unwind_test-ldflags)
unwind_sync_test-packages := $(unwind_test-packages)
$(here)/unwind_sync_test.c-cflags := -fexceptions
