# SPDX-License-Identifier: GPL-2.0-only
#
# libaqs-hosted is libaqs with the module's files linked in, over the port layer in this directory.

libraries += libaqs-hosted

hosted-dir := $(here)

# The port replaces these files of the module. All the others are compiled unchanged.
hosted-replaced := fence identity inspect% key main probe remote stall subscriber task trace \
	uaccess user
hosted-kmod-src := $(filter-out $(addprefix $(top)/kmod/,$(hosted-replaced:=.c)) %.mod.c,\
	$(wildcard $(top)/kmod/*.c))
hosted-port-src := $(filter-out $(here)/device.c,$(wildcard $(here)/*.c))
hosted-lib-src = $(filter-out %/core/device.c,$(libaqs-src)) $(hosted-dir)/device.c

libaqs-hosted-src = $(hosted-lib-src) $(hosted-port-src) $(hosted-kmod-src)
libaqs-hosted-soversion = $(libaqs-soversion)
libaqs-hosted-map = $(libaqs-map)
libaqs-hosted-cflags = $(libaqs-cflags) -DAQS_HOSTED
libaqs-hosted-ldflags = $(libaqs-ldflags)

# kernel.h has all that the module needs, so each kernel header that it includes is an empty file.
hosted-headers := $(addprefix $(O)/hosted/,$(filter-out linux/aqs%,$(sort $(shell \
	sed -n 's/^\#include <\(.*\)>/\1/p' $(hosted-kmod-src) $(wildcard $(top)/kmod/*.h)))))

$(foreach f,$(hosted-port-src) $(hosted-kmod-src),\
	$(eval $f-cflags := -I$(O)/hosted -I$(top)/kmod -Wno-sign-compare))
$(foreach f,$(hosted-kmod-src),$(eval $f-cflags += -include $(hosted-dir)/kernel.h))

$(hosted-headers):
	@mkdir -p $(@D); touch $@

$(O)/obj/libaqs-hosted/flags: | $(hosted-headers)
