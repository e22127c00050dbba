# SPDX-License-Identifier: GPL-2.0-only
#
# make lint and make format. A check that passes on a file leaves a stamp, and runs again only when
# that file changes.

CLANG_FORMAT ?= clang-format-22
CLANG_TIDY ?= clang-tidy-22

lint-packages := binutils clang-format-22 clang-tidy-22 perl shellcheck sparse
lint-kernels := 6.1 6.12 7.3
# Linux 7.3 rejects Debian 12's sparse as too old.
sparse-kernels := 6.1 6.12
stamps := $(O)/lint

lint-files := $(wildcard $(or $(FILES:$(top)/%=%),\
	$(shell git ls-files --cached --others --exclude-standard 2>/dev/null)))
c-files := $(filter %.c %.h,$(lint-files))
cc-files := $(filter %.cc %.hpp,$(lint-files))
kernel-files := $(filter kmod/% uapi/%,$(c-files))
lint-scripts = $(shell grep -lsE -m1 '^\#!.*\b(ba)?sh$$' $(filter-out %.md,$(lint-files)) /dev/null)

# $(call linted-sources,NAMES) lists those of their sources that are in $(lint-files).
linted-sources = $(filter $(lint-files),$(patsubst $(top)/%,%,$(abspath $(foreach n,$1,$($n-src)))))

.PHONY: format lint lint-all lint-shell lint-uapi lint-layers-kmod

format:
	@$(vm)/require-packages clang-format-22
	@$(CLANG_FORMAT) -i $(c-files) $(cc-files) </dev/null

# -Werror changes the flags, so it gets its own build directory unless the caller also uses it.
lint:
	@$(vm)/require-packages $(lint-packages) $(base-packages) $(call packages-of,$(names))
	@[ "$(lint-files)" ] || { echo "Nothing to check: use a git checkout, or FILES=" >&2; exit 1; }
	@for entry in tools $(lint-kernels); do $(vm)/cache $$entry >/dev/null || exit; done
	@$(MAKE) $(jobs) $(if $(V),,-s) --keep-going --output-sync=line \
		O=$(O)$(if $(WERROR),,/werror) WERROR=1 lint-all

lint-all: $(patsubst %,$(stamps)/%.format,$(c-files) $(cc-files))
lint-all: $(c-files:%=$(stamps)/%.checkpatch) lint-shell
lint-all: $(if $(kernel-files),lint-uapi $(lint-kernels:%=lint-module-%) lint-layers-kmod)
lint-all: $(patsubst %,$(stamps)/%.tidy,$(filter kmod/%.c,$(c-files)))

$(stamps)/%.format: % .clang-format
	@mkdir -p $(@D); $(CLANG_FORMAT) --dry-run --Werror --ferror-limit=1 $< && touch $@

waivers = $(shell awk 'NF && !/^#/ && "$1" ~ $$1 { $$1 = ""; print }' .ci/checkpatch-waivers)

$(stamps)/%.checkpatch: % .ci/checkpatch-waivers .ci/c23-to-c11.sed | $(O)/tools
	@mkdir -p $(@D); sed -E -f .ci/c23-to-c11.sed $< >$(stamps)/$<
	@cd $(stamps) && $(O)/tools/checkpatch.pl --no-tree --terse --no-summary --show-types \
		$(addprefix --ignore=,$(call waivers,$<)) --file $< && touch $@

lint-shell:
	@$(if $(lint-scripts),shellcheck --external-sources --source-path=SCRIPTDIR $(lint-scripts))

# Implicit padding leaks kernel memory, and differs between the 32-bit and 64-bit ABIs.
lint-uapi:
	@for bits in 32 64; do \
		$(CC) -m$$bits -std=c99 -Wall -Wpadded -Werror -fsyntax-only -Iuapi \
			-idirafter /usr/include/$$($(CC) -print-multiarch) uapi/linux/*.h || exit; \
	done

# Any diagnostic from the compiler, sparse or modpost is a failure.
lint-module-%: FORCE
	@mkdir -p $(stamps); rm -f $(O)/kmod/$*/aqs.ko
	@$(MAKE) KERNEL=$* KBUILD_FLAGS='W=1 $(if $(filter $*,$(sparse-kernels)),C=2)' module \
		2>$(stamps)/module-$*; status=$$?; ! grep . $(stamps)/module-$* && exit $$status

# aqs.mod lists the module's objects in the order of Kbuild.
lint-layers-kmod: lint-module-6.12
	@cd $(O)/kmod/6.12 && $(top)/.ci/check-layers $$(sed 's|^$(O)/kmod/6.12/||' aqs.mod)

# $(call layer-rules,NAMES): the layers are the sources of NAMES, from the lowest to the highest.
define layer-rules
.PHONY: lint-layers-$(lastword $1)
lint-all: $(if $(call linted-sources,$1),lint-layers-$(lastword $1))
lint-layers-$(lastword $1): $(foreach n,$1,$(call objects,$n))
	@cd $(O)/obj && $(top)/.ci/check-layers $$(^:$(O)/obj/%=%)
endef

$(eval $(call layer-rules,libaqs))
$(eval $(call layer-rules,libfunksvd funksvd))

# $(call run-tidy,SOURCE,FLAGS)
run-tidy = $(CLANG_TIDY) --quiet $1 -- -w $2 >$@.log 2>&1 && mv $@.log $@ || { cat $@.log; exit 1; }

# Of the flags that Kbuild passed to gcc, clang needs only the preprocessor's.
$(stamps)/kmod/%.c.tidy: kmod/%.c $(filter %.h,$(module-src)) .clang-tidy | lint-module-6.12
	$(call step,TIDY) cd $$(head -n 1 $(O)/kmod/6.12/kernel)/build && \
	$(call run-tidy,$(top)/$<,-std=gnu11 -nostdinc -fshort-wchar -O2 \
		$$(head -n 1 $(O)/kmod/6.12/kmod/.$*.o.cmd | \
			grep -oE ' (-[ID] ?|-include )[^ ]+' | tr -d "'\\\\"))

# Each C++ header is analysed as a main file, which also checks that it is self-contained.
lint-all: $(patsubst %,$(stamps)/%.tidy,$(filter userlib/include/aqs/%.hpp,$(cc-files)))
$(stamps)/%.hpp.tidy: %.hpp $(wildcard userlib/include/aqs.h userlib/include/aqs/*) .clang-tidy
	$(call step,TIDY) $(call run-tidy,$<,-x c++ $(cc-flags))

# A source is compiled for each NAME that lists it. If it is part of the product, clang-tidy
# analyses it once, with the flags of the first NAME.
define source-rules
lint-all: $(O)/obj/$1/$2.o
ifeq ($(filter userlib/%.c userlib/%.cc,$2)$($2-analysed),$2)
$2-analysed := yes
lint-all: $(stamps)/$2.tidy
$(stamps)/$2.tidy: $(O)/obj/$1/$2.o .clang-tidy
	$$(call step,TIDY) $$(call run-tidy,$2,$$($(if $(filter %.cc,$2),cc,c)-flags) \
		$$($1-cflags) $$($(top)/$2-cflags))
endif
endef

$(foreach n,$(libraries) $(filter-out $(libraries),$(names)),\
	$(foreach f,$(call linted-sources,$n),$(eval $(call source-rules,$n,$f))))
