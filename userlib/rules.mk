# SPDX-License-Identifier: MIT
#
# The rules for all user-space targets. Each subdirectory declares its targets in a build.mk. While
# that file is read, $(here) is its directory, so assign with :=. It adds names to these lists:
#
#   commands	$(O)/bin/NAME, installed
#   programs	$(O)/bin/NAME, not installed
#   extras	$(O)/bin/NAME, built only on request: `make NAME`
#   libraries	$(O)/lib/NAME.so.N and NAME.a, installed; N is NAME-soversion
#   plugins	$(O)/lib/NAME.so, installed
#   test-plugins	$(O)/lib/NAME.so, built only on request
#   archives	$(O)/lib/NAME.a, not installed
#   headers	files to install in $(INCLUDEDIR)
#   manpages	files to install under $(MANDIR), in the section that their suffix names
#
# and describes each NAME with:
#
#   NAME-src		its .c and .cc files
#   NAME-objects	object files of another NAME to link as well
#   NAME-uses		what it links from $(O)/lib, in link order: libaqs.so, libfoo.a
#   NAME-cflags		flags for its sources; $(here)/FILE.c-cflags adds to them for one file
#   NAME-ldflags	flags and system libraries for its link
#   NAME-cc		its C compiler, if not $(CC)
#   NAME-map		its linker version script
#   NAME-packages	the Debian packages needed to build and run it
#
# For example:
#
#   commands += hello
#   hello-src := $(wildcard $(here)/*.c)
#   hello-uses := libaqs.so
#   hello-ldflags := -lz
#   hello-packages := zlib1g-dev
#
# A build.mk may also have rules of its own.

top := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))/..)
include $(top)/uapi/version.mk

module-src := $(top)/Kbuild $(shell find $(top)/kmod $(top)/uapi -type f \
	\( -name '*.[ch]' -o -name '*.mk' -o -name Kbuild \) ! -name '*.mod.c')

O ?= $(top)/build/$(notdir $(CROSS_COMPILE:-=))
override O := $(abspath $(O))

# Debian 12's GCC cross compilers predate C23, so clang compiles for other architectures. It uses
# the C library and the linker of Debian's cross toolchain.
clang := clang-22
clang-cxx := clang++-22
ifdef CROSS_COMPILE
CC := $(clang) --target=$(CROSS_COMPILE:-=)
CXX := $(clang-cxx) --target=$(CROSS_COMPILE:-=)
AR := $(CROSS_COMPILE)ar
endif
CFLAGS ?= -O2 -g
CXXFLAGS ?= $(CFLAGS)
# This run path finds libaqs in the build tree and under any PREFIX. Packages set RPATH to empty.
RPATH ?= -Wl,-rpath,'$$ORIGIN/../lib'

common-flags := -D_GNU_SOURCE -DAQS_VERSION='"$(AQS_VERSION)"' \
	-I$(top)/uapi -I$(top)/userlib/include -ffile-prefix-map=$(top)/= -pthread \
	-Wall -Wextra -Wno-unused-parameter -Wshadow -Wundef -Wformat=2 $(if $(WERROR),-Werror)
c-flags = -std=gnu23 $(common-flags) -Wmissing-prototypes -Wstrict-prototypes $(CPPFLAGS) $(CFLAGS)
cc-flags = -std=gnu++23 $(common-flags) $(CPPFLAGS) $(CXXFLAGS)

silent := $(findstring s,$(firstword -$(MAKEFLAGS)))
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all
.PHONY: all check-compiler FORCE

# clang reports __GNUC__ as 4.
gcc-major = $(shell echo __GNUC__ | $(CC) -E -P - 2>/dev/null)
check-compiler:
	@:$(if $(CROSS_COMPILE)$(shell [ "0$(gcc-major)" -ge 16 ] 2>/dev/null && echo yes),,\
		$(error aqs needs GCC 16 or later, and CC=$(CC) is not; set CC and CXX))

# $(call step,LABEL) starts a recipe line: it prints LABEL and the target, or with V=1 the command.
step = $(if $(V)$(silent),,@printf '  %-7s %s\n' $1 $(@:$(O)/%=%);) mkdir -p $(@D);

# $(call read-fragments,DIR) includes DIR/*/build.mk.
define read-fragment
here := $(1:/build.mk=)
include $1
endef
read-fragments = $(foreach f,$(sort $(wildcard $1/*/build.mk)),$(eval $(call read-fragment,$f)))

# Each of these takes a NAME. Each NAME has its own objects, since two may compile the same source.
object-paths = $(patsubst $(top)/%,$(O)/obj/$1/%.o,$(abspath $2))
objects = $(call object-paths,$1,$($1-src))
inputs = $(call objects,$1) $($1-objects) $(addprefix $(O)/lib/,$($1-uses))
compiler = $(or $($1-cc),$(CC))
linker = $(if $(filter %.cc,$($1-src)),$(CXX) $(CXXFLAGS),$(call compiler,$1) $(CFLAGS))
link = $(call linker,$1) -pthread $(LDFLAGS) $(RPATH) -o $@ $(call inputs,$1) $($1-ldflags) \
	-Wl,-rpath-link,$(O)/lib $(addprefix -Xlinker --version-script=,$($1-map))
target-flags = $(if $(filter $1,$(libraries) $(plugins) $(test-plugins) $(archives)),-fPIC) $($1-cflags)
compile = $(call target-flags,$1) $($<-cflags) -MMD -MP -c -o $@ $<

# $(call packages-of,NAMES) lists the packages of NAMES and of the libraries that they link.
packages-of = $(sort $(foreach n,$1,$($n-packages) $(call packages-of,$(basename $($n-uses)))))

define object-rules
$(O)/obj/$1/%.c.o: $(top)/%.c $(O)/obj/$1/flags
	$$(call step,CC) $$(call compiler,$1) $$(c-flags) $$(call compile,$1)
$(O)/obj/$1/%.cc.o: $(top)/%.cc $(O)/obj/$1/flags
	$$(call step,CXX) $$(CXX) $$(cc-flags) $$(call compile,$1)
$(O)/obj/$1/flags: export flags = $$(CC) $$(c-flags) $$(CXX) $$(cc-flags) $$(call link,$1) \
	$$(call target-flags,$1) $$(foreach s,$$($1-src),$$($$s-cflags))
$(O)/obj/$1/flags: FORCE | check-compiler
	@mkdir -p $$(@D); echo "$$$$flags" | cmp -s - $$@ || echo "$$$$flags" >$$@
-include $(patsubst %.o,%.d,$(call objects,$1))
.PHONY: $1
endef

define program-rules
$1: $(O)/bin/$1
$(O)/bin/$1: $(call inputs,$1)
	$$(call step,LD) $$(call link,$1)
endef

# $2 is the soname.
define shared-rules
$1: $(O)/lib/$1.so
$(O)/lib/$2: $(call inputs,$1) $($1-map)
	$$(call step,LD) $$(call link,$1) -shared -Wl,-soname,$2
endef

define library-rules
$(call shared-rules,$1,$1.so.$($1-soversion))
$(O)/lib/$1.so: $(O)/lib/$1.so.$($1-soversion)
	@ln -sf $$(<F) $$@
endef

define archive-rules
$1: $(O)/lib/$1.a
$(O)/lib/$1.a: $(call objects,$1)
	$$(call step,AR) rm -f $$@; $$(AR) rcs $$@ $$^
endef

names = $(commands) $(programs) $(extras) $(libraries) $(plugins) $(test-plugins) $(archives)

# The including Makefile expands this once, after every build.mk has been read.
define make-rules
$(foreach n,$(names),$(eval $(call object-rules,$n)))
$(foreach n,$(commands) $(programs) $(extras),$(eval $(call program-rules,$n)))
$(foreach n,$(libraries),$(eval $(call library-rules,$n)))
$(foreach n,$(plugins) $(test-plugins),$(eval $(call shared-rules,$n,$n.so)))
$(foreach n,$(libraries) $(archives),$(eval $(call archive-rules,$n)))
endef

$(call read-fragments,$(top)/userlib)
