# SPDX-License-Identifier: GPL-2.0-only
#
# Each suite NAME_test below also runs natively on libaqs-hosted, as NAME_hosted_test, and on builds
# of that library with sanitizers, as NAME_asan_test and NAME_tsan_test.

hosted-suites := any barrier cond dead_holder deadline future inconsistent latch membership mq \
	mutex park poll query queue rwlock sem signal sync try_after_death wait

libaqs-hosted-asan-src = $(libaqs-hosted-src)
libaqs-hosted-asan-sanitize := -fsanitize=address,undefined -fno-sanitize-recover=all
libaqs-hosted-asan-packages := libasan8 libubsan1

# ThreadSanitizer checks the module and the port. The rest of the library accesses the tests' data,
# whose ordering it cannot see. Nor does it model fences, which order only atomic accesses here.
libaqs-hosted-tsan-src = $(hosted-port-src) $(hosted-kmod-src)
libaqs-hosted-tsan-objects = $(call object-paths,libaqs-hosted,$(hosted-lib-src))
libaqs-hosted-tsan-sanitize := -fsanitize=thread -Wno-tsan
libaqs-hosted-tsan-packages := libtsan2

define sanitized-library
test-plugins += $1
$1-map = $$(libaqs-map)
$1-cflags = $$(libaqs-hosted-cflags) $$($1-sanitize)
$1-ldflags = $$(libaqs-ldflags) $$($1-sanitize)
$(O)/obj/$1/flags: | $(hosted-headers)
endef

$(eval $(call sanitized-library,libaqs-hosted-asan))
$(eval $(call sanitized-library,libaqs-hosted-tsan))

# $(call hosted-suite,SUITE,BUILD,LIBRARY)
define hosted-suite
derived-tests += $1_$2_test
host-tests += $1_$2_test
$1_$2_test-path := $(O)/hosted-suites/$1_$2_test
$1_$2_test-needs := $1_test $3 $(O)/hosted-suites/$1_$2_test
endef

$(foreach s,$(hosted-suites),\
	$(eval $(call hosted-suite,$s,hosted,libaqs-hosted))\
	$(eval $(call hosted-suite,$s,asan,libaqs-hosted-asan))\
	$(eval $(call hosted-suite,$s,tsan,libaqs-hosted-tsan)))

$(O)/hosted-suites/%: | $(here)/run-suite
	@mkdir -p $(@D); ln -sf $| $@

host-tests += hosted_test
hosted_test-uses := libaqs-hosted.so

extras += hosted-peer
hosted-peer-src := $(here)/hosted_peer.c
hosted-peer-uses := libaqs-hosted.so
hosted_module_test-needs := hosted-peer

# A program that has ThreadSanitizer must get no report from the uninstrumented hosted library.
host-tests += hosted_annotations_test
derived-tests += hosted_annotations_test
programs += hosted_annotations_test
hosted_annotations_test-path := $(O)/bin/hosted_annotations_test
hosted_annotations_test-needs := hosted_annotations_test
hosted_annotations_test-src = $(tsan_test-src)
hosted_annotations_test-uses := libaqs-hosted.so
hosted_annotations_test-cflags = $(tsan_test-cflags)
hosted_annotations_test-ldflags = $(tsan_test-ldflags)
hosted_annotations_test-packages = $(tsan_test-packages)
