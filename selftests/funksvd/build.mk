# SPDX-License-Identifier: GPL-2.0-only

funksvd-c-tests := $(addprefix funksvd_,file_test model_test ranking_test read_test workers_test)
host-tests += $(addprefix funksvd_,command_test file_test fuzz_test model_test ranking_test read_test)

define funksvd-c-test
$1-src := $(here)/$1.c $(here)/helpers.c
$1-uses := libfunksvd.a libaqs.so
$1-cflags := -I$(top)/userlib/funksvd
$1-ldflags := $(libfunksvd-ldflags)
endef
$(foreach t,$(funksvd-c-tests),$(eval $(call funksvd-c-test,$t)))

funksvd_command_test-packages := bsdutils gzip jq

extras += funksvd-fuzz
funksvd_fuzz_test-needs += funksvd-fuzz
funksvd-fuzz-src := $(here)/fuzz.c $(here)/helpers.c $(libfunksvd-src)
funksvd-fuzz-uses := libaqs.so
funksvd-fuzz-cc := $(clang)
funksvd-fuzz-sanitizers := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
funksvd-fuzz-cflags := -O1 -I$(top)/userlib/funksvd $(funksvd-fuzz-sanitizers)
funksvd-fuzz-ldflags := $(funksvd-fuzz-sanitizers) $(libfunksvd-ldflags)
funksvd-fuzz-packages := $(clang) libclang-rt-22-dev $(libfunksvd-packages)
