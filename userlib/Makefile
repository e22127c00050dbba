# SPDX-License-Identifier: MIT
#
# Builds and installs the libraries and commands. rules.mk describes how a directory adds its own.

include rules.mk
$(make-rules)

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
# The dynamic linker finds libraries in /usr/local/lib only through its cache.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),,/sbin/ldconfig)

# The guest runner builds the module, so both are installed, in the layout of the source tree.
runner-dir = $(DATADIR)/aqs-vm
runner-scripts := $(addprefix selftests/vm/,build-module cache init require-packages run)
runner-data := $(patsubst $(top)/%,%,$(module-src) $(wildcard $(top)/selftests/vm/configs/*)) \
	selftests/config
manpages += $(O)/man/aqs-vm.1

lib-files := $(foreach n,$(libraries),$n.so.$($n-soversion) $n.a) $(plugins:=.so)
pc-files := $(basename $(wildcard *.pc.in))
cmake-files := $(notdir $(basename $(wildcard cmake/*.cmake.in)))
cxx-headers := $(wildcard include/aqs/*.hpp)
uapi-headers := $(notdir $(wildcard $(top)/uapi/linux/*.h))
man-sections := $(sort $(subst .,,$(suffix $(manpages))))
man-path = man$(subst .,,$(suffix $1))/$(notdir $1)

.PHONY: install uninstall

all: $(filter-out $(extras),$(names)) $(manpages)

# $(call install-files,MODE,FILES,DIRECTORY) expands to one recipe line.
define install-files
install -D -m $1 -t "$(DESTDIR)$3" $(strip $2)

endef

# $(call install-runner-files,MODE,PATHS) keeps each path relative to the top directory.
install-runner-files = $(foreach d,$(sort $(dir $2)),$(call install-files,$1,\
	$(foreach f,$2,$(if $(filter $d,$(dir $f)),$(top)/$f)),$(runner-dir)/$d))

$(O)/%.pc: %.pc.in FORCE
	$(call step,GEN) sed -e '/^#/d' -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' \
		-e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' -e 's|@VERSION@|$(AQS_VERSION)|' \
		-e 's|@LDFLAGS@|$(filter -l%,$(lib$*-ldflags))|' $< >$@

relative-includedir = $(shell realpath -m --relative-to="$(DESTDIR)$(LIBDIR)" "$(DESTDIR)$(INCLUDEDIR)")
pointer-size = $(shell echo __SIZEOF_POINTER__ | $(CC) $(CFLAGS) -E -P -)

$(O)/cmake/%.cmake: cmake/%.cmake.in FORCE
	$(call step,GEN) sed -e 's|@VERSION@|$(AQS_VERSION)|' -e 's|@SOVERSION@|$(libaqs-soversion)|' \
		-e 's|@RELATIVE_INCLUDEDIR@|$(relative-includedir)|' \
		-e 's|@POINTER_SIZE@|$(pointer-size)|' $< >$@

$(O)/man/aqs-vm.1: $(top)/selftests/vm/run $(top)/uapi/linux/aqs_version.h
	$(call step,MAN) help2man --no-info --source='aqs $(AQS_VERSION)' \
		--name='run a program on the aqs module in a QEMU guest' --output=$@ $<

install: $(cmake-files:%=$(O)/cmake/%)
install: $(commands) $(libraries) $(plugins) $(manpages) $(pc-files:%=$(O)/%)
	$(call install-files,755,$(commands:%=$(O)/bin/%),$(BINDIR))
	$(call install-files,644,$(lib-files:%=$(O)/lib/%),$(LIBDIR))
	cp -P $(libraries:%=$(O)/lib/%.so) "$(DESTDIR)$(LIBDIR)"
	$(call install-files,644,$(pc-files:%=$(O)/%),$(LIBDIR)/pkgconfig)
	$(call install-files,644,$(cmake-files:%=$(O)/cmake/%),$(LIBDIR)/cmake/aqs)
	$(call install-files,644,$(headers),$(INCLUDEDIR))
	$(call install-files,644,$(cxx-headers),$(INCLUDEDIR)/aqs)
	$(call install-files,644,$(uapi-headers:%=$(top)/uapi/linux/%),$(INCLUDEDIR)/linux)
	$(foreach s,$(man-sections),$(call install-files,644,$(filter %.$s,$(manpages)),$(MANDIR)/man$s))
	rm -rf "$(DESTDIR)$(runner-dir)"
	$(call install-runner-files,755,$(runner-scripts))
	$(call install-runner-files,644,$(runner-data))
	ln -sfnr "$(DESTDIR)$(runner-dir)/selftests/vm/run" "$(DESTDIR)$(BINDIR)/aqs-vm"
	$(LDCONFIG)

uninstall:
	rm -f $(addprefix "$(DESTDIR)$(BINDIR)"/,$(commands) aqs-vm)
	rm -f $(addprefix "$(DESTDIR)$(LIBDIR)"/,$(lib-files) $(libraries:=.so) $(pc-files:%=pkgconfig/%))
	rm -f $(addprefix "$(DESTDIR)$(INCLUDEDIR)"/,$(notdir $(headers)) $(uapi-headers:%=linux/%))
	rm -f $(addprefix "$(DESTDIR)$(INCLUDEDIR)"/aqs/,$(notdir $(cxx-headers)))
	rm -f $(addprefix "$(DESTDIR)$(LIBDIR)"/cmake/aqs/,$(cmake-files))
	rm -f $(foreach f,$(manpages),"$(DESTDIR)$(MANDIR)"/$(call man-path,$f))
	rm -rf "$(DESTDIR)$(runner-dir)"
	$(LDCONFIG)
