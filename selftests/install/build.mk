# SPDX-License-Identifier: GPL-2.0-only

host-tests += cmake_test dlopen_test header_test install_test boot_test
slow-tests += boot_test

cmake_test-packages := $(call packages-of,$(commands))
dlopen_test-packages := binutils
header_test-packages := binutils $(i686-linux-gnu-toolchain)
install_test-packages := binutils gcc-12 man-db mandoc pkgconf $(call packages-of,$(commands))
boot_test-packages := e2fsprogs git lintian mmdebstrap qemu-system-x86 \
	$(call packages-of,$(commands))

.PHONY: test-install
test-install:
	@$(MAKE) -f $(self) test TESTS=boot TIMEOUT=3600
