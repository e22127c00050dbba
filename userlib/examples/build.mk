# SPDX-License-Identifier: MIT
#
# Each NAME.c is built as the program example-NAME.

define example
examples += $1
programs += $1
$1-src := $2
$1-uses := libaqs.so
endef

$(foreach f,$(wildcard $(here)/*.c),$(eval $(call example,example-$(subst _,-,$(basename $(notdir $f))),$f)))

# This example calls the module's ioctls directly, without libaqs.
example-raw-mutex-uses :=

# Only this example needs a C++23 library, so it is not part of the default build.
extras += example-service
example-service-src := $(here)/service/service.cc
example-service-uses := libaqs.so
example-service-packages := g++
