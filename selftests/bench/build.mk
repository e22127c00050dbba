# SPDX-License-Identifier: GPL-2.0-only
#
# aqs-bench needs the module. aqs-bench-hosted links libaqs-hosted, and runs the thread cases
# natively. bench.mk runs both.

bench-dir := $(here)
bench-programs :=

plugins += libbaseline
libbaseline-src := $(here)/baseline.c
libbaseline-cflags := -falign-functions=64

aqs-bench-src := $(filter-out %/hosted.c $(here)/baseline.c,\
	$(wildcard $(here)/*.c $(here)/*/*.c $(here)/*/*.cc))
aqs-bench-hosted-src := $(here)/hosted.c

# Debian's Abseil includes <ciso646>, which has a #warning since C++20.
$(here)/implementations/abseil.cc-cflags := -Wno-cpp
$(here)/implementations/libgomp.c-cflags := -fopenmp

bench-libraries := -labsl_synchronization -lnsync -ltbb -lgomp -lck -ljansson -lstdc++ -lm
bench-packages := g++ libabsl-dev libnsync-dev libtbb-dev libconcurrentqueue-dev libboost-dev \
	libck-dev libatomic-queue-dev libjansson-dev

# $(call bench-program,NAME,LIBRARY) links the objects of aqs-bench against LIBRARY.
define bench-program
extras += $1
bench-programs += $1
$1-objects = $$(if $$(filter-out aqs-bench,$1),$$(call objects,aqs-bench))
$1-uses := $2 libbaseline.so
$1-cflags := -I$(here) -fno-plt -Wno-missing-field-initializers
$1-ldflags := -Wl,-z,now $(bench-libraries)
$1-packages := $(bench-packages)
endef
$(eval $(call bench-program,aqs-bench,libaqs.so))
$(eval $(call bench-program,aqs-bench-hosted,libaqs-hosted.so))

bench_test-needs += aqs-bench
bench_hosted_test-needs += aqs-bench-hosted
host-tests += bench_hosted_test
