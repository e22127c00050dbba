# SPDX-License-Identifier: GPL-2.0-only
#
# These tests call the ioctls directly, and do not link libaqs.

raw-src := $(here)/raw.c $(filter-out %/type.c,$(harness-src))

define raw-test
$1-src := $(here)/$1.c $(raw-src) $2
$1-uses :=
endef

$(foreach t,barrier group isolation mapping validation thread wait yield,$(eval $(call raw-test,abi_$t_test)))
