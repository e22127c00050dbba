# SPDX-License-Identifier: GPL-2.0-only

host-tests += model_test
model_test-packages := spin
