# SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note
# The release number. Kbuild and the user-space build define it as the string AQS_VERSION.
AQS_VERSION := $(shell sed -n 's/^.define AQS_VERSION_[A-Z]* //p' \
	$(dir $(lastword $(MAKEFILE_LIST)))linux/aqs_version.h | paste -sd .)
