# SPDX-License-Identifier: GPL-2.0-only
#
# Builds $(O)/kmod/KERNEL/aqs.ko for the guest.

module-dir := $(O)/kmod/$(kernel)

.PHONY: module
module: $(module-dir)/aqs.ko

# Records the kernel's cache entry, its creation time and the flags, so that a change rebuilds.
$(module-dir)/kernel: FORCE
	@mkdir -p $(@D); dir=$$($(vm)/cache $(kernel)) && \
	{ echo "$$dir"; stat -c %Y "$$dir/.complete"; echo '$(KBUILD_FLAGS)'; } >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

# Kbuild must not inherit this make's command-line variables, such as O.
$(module-dir)/aqs.ko: MAKEOVERRIDES :=
$(module-dir)/aqs.ko: $(module-src) $(module-dir)/kernel
	+$(call step,KBUILD) $(vm)/build-module $(kernel) $(@D) $(if $(V),V=1,-s) \
		$(if $(WERROR),KCFLAGS=-Werror) $(KBUILD_FLAGS)
	@touch $@
