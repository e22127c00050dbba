# SPDX-License-Identifier: GPL-2.0-only

examples_test-needs := $(examples)
service_test-needs := example-service
