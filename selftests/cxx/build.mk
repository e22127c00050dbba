# SPDX-License-Identifier: GPL-2.0-only

cxx_test-src := $(wildcard $(here)/*_cases.cc) $(here)/cxx_test.cc $(harness-src)
# The cases compile faster at -O1, which still inlines the fast paths.
$(foreach f,$(filter %.cc,$(cxx_test-src)),$(eval $f-cflags := -O1 -g1))
cxx_test-ldflags := -lgtest
cxx_test-packages := libgtest-dev

host-tests += cxx_header_test
cxx_header_test-packages := binutils $(clang)
