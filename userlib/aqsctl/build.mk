# SPDX-License-Identifier: MIT

commands += aqsctl
aqsctl-src := $(wildcard $(here)/*.c)
aqsctl-uses := libaqs.so
aqsctl-cflags = $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags glib-2.0))
# libsupc++ is the static part of the C++ runtime, and demangles symbols.
aqsctl-ldflags := -ldw -lglib-2.0 -ljansson -lsupc++
aqsctl-packages := help2man libdw-dev libglib2.0-dev libjansson-dev pkgconf

# Making the page runs the command.
ifndef CROSS_COMPILE
manpages += $(O)/man/aqsctl.1
$(O)/man/aqsctl.1: $(O)/bin/aqsctl
	$(call step,MAN) LD_LIBRARY_PATH=$(O)/lib help2man --no-info --source='aqs $(AQS_VERSION)' \
		--name='see who holds what, and find deadlocks' --output=$@ $<
endif
