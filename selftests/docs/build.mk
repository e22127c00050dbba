# SPDX-License-Identifier: GPL-2.0-only

host-tests += docs_test man_test
man_test-needs := header-pages
man_test-packages := mandoc
