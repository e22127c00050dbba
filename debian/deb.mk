# SPDX-License-Identifier: GPL-2.0-only
#
# make deb. Debian's tools write to the source tree and its parent, so they run on a copy.

deb-dir := $(O)/deb
deb-source := $(deb-dir)/aqs-$(AQS_VERSION)
deb-packages = build-essential debhelper $(call packages-of,$(commands))

.PHONY: deb
deb: MAKEOVERRIDES :=
deb: check-compiler
	@$(vm)/require-packages $(deb-packages)
	@rm -rf $(deb-dir) && mkdir -p $(deb-source)
	@cp -r $(addprefix $(top)/,Kbuild debian docs kmod selftests uapi userlib) $(deb-source)
	@cd $(deb-source) && env -u MAKEFLAGS -u MAKELEVEL -u O \
		CC="$(CC)" dpkg-buildpackage --build=binary --no-sign
	@rm -rf $(deb-source)
	@ls $(deb-dir)/*.deb
