# SPDX-License-Identifier: GPL-2.0-only

host-tests += runner_test summarize_test
runner_test-needs := load_test module
runner_test-packages := bsdutils pkgconf $(call packages-of,$(commands))
