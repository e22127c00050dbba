# SPDX-License-Identifier: GPL-2.0-only
#
# The top-level targets. To build only the module for an installed kernel, use Kbuild:
# make -C $KDIR M=$PWD modules

include selftests/Makefile
include selftests/bench/bench.mk
include .ci/lint.mk
include debian/deb.mk

define help
make run [DATA=FILE]   train a model on the module's locks
make shell             open a shell in a QEMU guest that has the module and the built programs
make test              run the tests; TESTS=NAME... selects suites, ARGS= goes to their harness
make test-matrix       run the tests on other kernels, CPU counts and architectures
make test-debug        run the tests under KASAN, lockdep and kmemleak, and under KCSAN
make test-install      install from packages and from source into clean roots, and boot them
make bench             compare aqs with other libraries; CELLS=REGEX selects cases
make bench-quick       print only the rates and ratios of the thread cases, on this machine
make bench-preload     time Debian's programs with and without libaqs-pthread.so
make                   build the libraries, programs and tests; `make NAME` builds one
make module            build aqs.ko for the guest
make packages          install the Debian packages that the libraries and tests need
make install           install the libraries and commands; PREFIX=, DESTDIR=; also uninstall
make deb               build Debian packages in build/deb
make lint              run the static checks; FILES= selects files
make format            format the C and C++ sources; FILES= selects files
make clean             remove the build products

run and test use /dev/aqs if it exists, and otherwise a QEMU guest.
  KERNEL=6.12 CPUS=2   use the guest, with this kernel (6.1, 6.12, 7.3, ...) and CPU count
  O=DIR                build in DIR instead of build/
  V=1                  show every command and every test result
  WERROR=1             treat warnings as errors
endef

.PHONY: help run shell build-commands install uninstall clean

help:
	@:$(info $(help))

# The file name is passed in the environment, so that neither make nor the shell interprets it.
unexport DATA
run: export data_file := $(value DATA)
run:
	@[ -z "$$data_file" ] || [ -r "$$data_file" ] || { echo "Cannot read $$data_file" >&2; exit 1; }
	@$(MAKE) build-commands
	@$(call with-module) $(top)/userlib/funksvd/demo.sh $${data_file:+"$$data_file"}

shell: guest := yes
shell: build-commands
	@$(call with-module,--shell)

build-commands:
	@$(call require-packages,$(commands))
	@$(MAKE) $(submake-flags) $(commands) libaqs-pthread

install uninstall:
	@$(MAKE) -C userlib O=$(O) $@

clean:
	rm -rf $(addprefix $(O)/,*.pc bin cmake deb kmod lib lint man obj tools werror *-linux-gnu)
