#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# boot_test.sh [STEP...]: install the last commit into two clean Debian roots, one from packages
# and one from source, as docs/installing.md describes. Boot each, and run as_user.sh in it.
#
# Each step uses the files that earlier steps left in $work. Nothing is installed on this machine.

here=$(dirname "$(realpath "$0")")
# shellcheck source=../harness/ktap.sh
. "$here/../harness/ktap.sh"

[ "$EUID" = 0 ] || exec sudo --preserve-env=AQS_BUILD,AQS_SOURCE "$0" "$@"
work=$AQS_BUILD/system

# run_in_root ROOT: run the commands on standard input in a chroot, with private mounts.
run_in_root()
{
	# shellcheck disable=SC2016
	unshare --mount --pid --fork sh -ec 'mount -t proc proc "$0/proc"; exec chroot "$0" "$@"' \
		"$work/$1" env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin \
		DEBIAN_FRONTEND=noninteractive bash -euxc "$(cat)" </dev/null
}

# Run a command without the variables of the make that runs this test.
run_clean()
{
	env -u O -u MAKEFLAGS "$@"
}

clone_repository()
{
	git -c safe.directory='*' clone -q "file://$AQS_SOURCE" "$1"
}

# Each root has a kernel and a compiler, from the Debian mirror that this machine uses.
create_roots()
{
	local packages=(gcc kmod libc6-dev linux-{headers,image}-cloud-amd64 make pkgconf
		systemd-sysv tiny-initramfs udev)

	rm -rf "$work"
	mkdir -p "$work"
	# shellcheck disable=SC2016
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
		'Origin: Debian' 'Identifier: Packages' >sources.list
	mmdebstrap --variant=apt --dpkgopt=force-unsafe-io --include="${packages[*]}" \
		--aptopt='APT::Install-Recommends "false"' bookworm "$work/packages" sources.list

	cp "$here/as_user.sh" "$work/packages/opt"
	cp "$AQS_SOURCE"/userlib/{examples/counter.c,funksvd/example.c} "$work/packages/opt"
	cat >"$work/packages/etc/systemd/system/as-user.service" <<-'EOF'
		[Unit]
		After=multi-user.target
		SuccessAction=poweroff-force
		FailureAction=poweroff-force

		[Service]
		Type=oneshot
		User=user
		WorkingDirectory=~
		ExecStart=/opt/as_user.sh
		StandardOutput=tty
		TTYPath=/dev/ttyS1
	EOF
	run_in_root packages <<-'EOF'
		useradd --create-home user
		apt-get update
	EOF
	cp -a "$work/packages" "$work/source"
}

build_packages()
{
	clone_repository aqs
	run_clean make -C aqs deb
	[ ! "$(git -C aqs status --porcelain)" ]
	rm -rf "$work/packages/opt/deb"
	mv aqs/build/deb "$work/packages/opt"
}

try_example_from_clone()
{
	clone_repository aqs
	cd aqs
	run_clean selftests/vm/try-example
	run_clean make -s libaqs-hosted example-counter
	[ "$(LD_PRELOAD=build/lib/libaqs-hosted.so build/bin/example-counter count)" = 1 ]
}

packages_pass_lintian()
{
	lintian --allow-root --fail-on error,warning "$work"/packages/opt/deb/*.changes
}

install_packages()
{
	run_in_root packages <<-'EOF'
		apt-get install -y /opt/deb/*.deb
		dkms status aqs | grep installed
		cc /opt/example.c -static -o /tmp/example $(pkg-config --static --cflags --libs funksvd)
	EOF
}

# The user has no privileges and an empty cache, and the root has no /dev/aqs.
run_packaged_guest_runner()
{
	run_in_root packages <<-'EOF'
		cd /home/user
		cc /opt/counter.c -o counter $(pkg-config --cflags --libs aqs)
		output=$(runuser -u user -- aqs-vm --add counter sh -c './counter a; ./counter a')
		[ "$output" = $'1\n2' ]
		status=0
		runuser -u user -- aqs-vm ./counter 2>/tmp/stderr || status=$?
		[ $status = 2 ]
		[ "$(cat /tmp/stderr)" = './counter: usage: counter FILE' ]
		rm -r .cache counter
	EOF
}

run_packaged_hosted_library()
{
	run_in_root packages <<-'EOF'
		cd /home/user
		cc /opt/counter.c -o counter $(pkg-config --cflags --libs aqs-hosted)
		[ "$(runuser -u user -- sh -c './counter a; ./counter a')" = $'1\n2' ]
		rm counter a
	EOF
}

# Run the hooks of a kernel's installation for one that is too old, and for one whose headers the
# module cannot be compiled against.
kernel_hooks_never_fail()
{
	run_in_root packages <<-'EOF'
		for release in 5.10.0 99.0.0; do
			mkdir -p /lib/modules/$release/build/include
			printf 'modules %%:\n\t@false\n' >/lib/modules/$release/build/Makefile
			for hooks in postinst.d header_postinst.d; do
				run-parts --exit-on-error --regex=dkms --arg=$release /etc/kernel/$hooks
			done
		done >/tmp/log 2>&1 || { cat /tmp/log && false; }
		grep 'skipping Linux 5.10.0' /tmp/log
		grep 'Linux 99.0.0 will have no /dev/aqs' /tmp/log
		dpkg-reconfigure aqs-dkms
		dkms status aqs | grep installed
		rm -r /lib/modules/{5.10.0,99.0.0}
	EOF
}

# The kernel has NVMe and ext4 built in. A single emulator thread avoids QEMU's code-patching bug.
boot_root()
{
	mke2fs -q -t ext4 -d "$work/$1" disk 4G
	timeout --foreground 900 qemu-system-x86_64 -accel tcg,thread=single -cpu max,la57=off \
		-smp 2 -m 1024 -nodefaults -no-user-config -display none -no-reboot \
		-drive file=disk,format=raw,if=none,id=root,cache=unsafe \
		-device nvme,drive=root,serial=1 -serial file:console -serial file:output \
		-kernel "$work/$1/vmlinuz" -append "root=/dev/nvme0n1 rootwait rw console=ttyS0 \
			quiet panic=-1 oops=panic systemd.wants=as-user.service"
	rm disk
	cat console output
	[ "$(tail -n 1 output)" = $'all checks passed\r' ]
	[ "$(grep -c 'WARNING:\|BUG:' console)" = 0 ]
}

boot_from_packages()
{
	boot_root packages
}

purge_packages()
{
	run_in_root packages <<-'EOF'
		apt-get purge -y '^(lib)?(aqs|funksvd)'
		[ ! "$(find /etc /usr /var/lib/dkms -name 'aqs*' -o -name 'libaqs*' -o -name '*-aqs*')" ]
	EOF
}

# The root lacks GCC 16, so the host compiles user space. The root compiles the module.
install_source()
{
	local source=$work/source/opt/aqs

	clone_repository "$source"
	run_clean make -C "$source" -j"$(nproc)" install DESTDIR="$work/source"
	run_in_root source <<-'EOF'
		cd /opt/aqs
		apt-get build-dep -y .
		ldconfig

		release=$(ls /lib/modules)
		make -C "/lib/modules/$release/build" M="$PWD" -j"$(nproc)" modules
		install -D aqs.ko "/lib/modules/$release/updates/aqs.ko"
		depmod "$release"
		echo aqs >/etc/modules-load.d/aqs.conf
	EOF
	[ ! "$(git -C "$source" status --porcelain)" ]
	rm -rf "$source"
}

boot_from_source()
{
	boot_root source
}

remove_roots()
{
	rm -r --one-file-system "$work"
}

[ $# != 0 ] || set -- create_roots try_example_from_clone build_packages packages_pass_lintian \
	install_packages run_packaged_hosted_library \
	run_packaged_guest_runner kernel_hooks_never_fail boot_from_packages \
	purge_packages install_source boot_from_source remove_roots
run_tests "$@"
