# SPDX-License-Identifier: GPL-2.0-only
#
# The pthread_*_test programs do not use aqs. Run directly, they check glibc's behaviour.
# preload_test.sh runs them again under libaqs-pthread.so, together with two programs that need it.

pthread-tests := $(basename $(notdir $(wildcard $(here)/pthread_*_test.c)))
programs += preload-extensions preload-release

define pthread-program
$1-src := $(here)/$2.c $(here)/job.c $(top)/selftests/harness/os.c
$1-uses :=
$1-cflags := $(if $(filter %_test,$1),,$(harness-cflags))
endef
$(foreach t,$(pthread-tests),$(eval $(call pthread-program,$t,$t)))
$(eval $(call pthread-program,preload-extensions,extensions))
preload-extensions-uses := libaqs.so
$(eval $(call pthread-program,preload-release,release_on_death))

preload_test-needs += $(pthread-tests)
# dlmopen() searches the library directories for the dynamic linker.
preload_test-files = $(wildcard /usr/lib/*/ld-linux*.so.*)

# $(call handoff-variant,NAME,FLAGS)
define handoff-variant
extras += $1
$1-src := $(here)/handoff.c
$1-cflags := $2
$1-ldflags := $2
preload_coexistence_test-needs += $1
endef
$(eval $(call handoff-variant,handoff,))
$(eval $(call handoff-variant,handoff-plugin,-fPIC -shared))
$(eval $(call handoff-variant,handoff-asan,-fsanitize=address))
$(eval $(call handoff-variant,handoff-tsan,-fsanitize=thread))

extras += locking-wrapper
locking-wrapper-src := $(here)/locking_wrapper.c
locking-wrapper-cflags := -fPIC
locking-wrapper-ldflags := -shared

preload_coexistence_test-needs += locking-wrapper
preload_coexistence_test-packages := libasan8 libfaketime libtsan2
preload_coexistence_test-files = $(wildcard /usr/lib/*/faketime/libfaketime.so.1)

preload_programs_test-packages := memcached python3-minimal sqlite3 sysbench xz-utils zstd
preload_programs_test-files := memcached sqlite3 sysbench xz zstd /usr/bin/python3 \
	$(wildcard $(addprefix /usr/lib/python3.*/,os.py encodings/*.py lib-dynload/_queue.*))

# These packages contain the programs, but no service that would start them.
slow-tests += preload_servers_test
preload_servers_test-packages := apache2-bin php8.2-apcu php8.2-cli python3 uwsgi-core \
	uwsgi-plugin-python3
preload_servers_test-files = /usr/sbin/apache2 php8.2 uwsgi-core /usr/bin/python3 \
	$(addprefix /usr/lib/apache2/modules/,mod_authz_core.so mod_mpm_prefork.so) \
	$(wildcard /usr/lib/php/*/apcu.so /usr/lib/php/*/posix.so /usr/lib/python3.* \
		/usr/lib/uwsgi/plugins/python3[0-9]*_plugin.so)

.PHONY: bench-preload time-preload
bench-preload:
	@$(call require-packages,preload_programs_test)
	@$(MAKE) $(submake-flags) time-preload
time-preload: libaqs-pthread
	@$(call with-module,$(call add-options,preload_programs_test)) $(top)/selftests/preload/time.sh $(ARGS)
