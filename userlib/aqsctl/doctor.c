// SPDX-License-Identifier: MIT
/* aqsctl doctor: finds out why the device cannot be used, and which command fixes it. */
#include <aqs.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "aqsctl.h"

#define RELOAD_COMMAND	    "sudo modprobe -r aqs && sudo modprobe aqs"
#define PASS_DEVICE_COMMAND "docker run --device " DEVICE " ..."
#define SECURE_BOOT_VARIABLE \
	"/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

struct diagnosis {
	const char *problem; /* the JSON "problem" value, or nullptr if the device is usable */
	char text[512];
	char fix[256];
};

[[gnu::format(printf, 3, 4)]]
static struct diagnosis make_diagnosis(const char *problem, const char *fix, const char *format,
				       ...)
{
	struct diagnosis diagnosis = { .problem = problem };
	va_list args;

	va_start(args, format);
	g_vsnprintf(diagnosis.text, sizeof(diagnosis.text), format, args);
	va_end(args);
	g_strlcpy(diagnosis.fix, fix, sizeof(diagnosis.fix));
	return diagnosis;
}

/* Return the contents of @path without trailing whitespace, or "" if it cannot be read. */
static char *read_file(const char *path)
{
	char *text;

	return g_file_get_contents(path, &text, nullptr, nullptr) ? g_strchomp(text) : g_strdup("");
}

static bool file_matches(const char *path, const char *pattern)
{
	g_autofree char *text = read_file(path);

	/* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): these are bit flags. */
	return g_regex_match_simple(pattern, text, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

static bool is_in_container(void)
{
	return getenv("container") || !access("/.dockerenv", F_OK) ||
	       !access("/run/.containerenv", F_OK) || !access("/run/systemd/container", F_OK) ||
	       getenv("KUBERNETES_SERVICE_HOST");
}

static bool are_signatures_required(void)
{
	g_autofree char *variable = nullptr;
	gsize size = 0;

	/* The EFI variable has four bytes of attributes, followed by a one-byte value. */
	g_file_get_contents(SECURE_BOOT_VARIABLE, &variable, &size, nullptr);
	return (size == 5 && variable[4]) ||
	       file_matches("/sys/module/module/parameters/sig_enforce", "^Y") ||
	       file_matches("/sys/kernel/security/lockdown", "\\[(integrity|confidentiality)\\]");
}

/* Return the minor number of the module's device, or -1 if the module is not loaded. */
static int find_device_minor(void)
{
	g_autofree char *devices = read_file("/proc/misc");
	char *line, *rest = devices;

	while ((line = strsep(&rest, "\n")))
		if (g_str_has_suffix(line, " aqs"))
			return atoi(line);
	return -1;
}

static struct diagnosis diagnose_missing_module(void)
{
	g_autofree char *modules = nullptr;
	struct utsname system;

	if (is_in_container())
		return make_diagnosis(
			"container", "sudo modprobe aqs && " PASS_DEVICE_COMMAND,
			"This is a container, and its host has not loaded the module. Load it there, and pass the device in.");

	uname(&system);
	modules = g_strdup_printf("/lib/modules/%s/modules.dep", system.release);
	if (!file_matches(modules, "^([^:\\n]*/)?aqs\\.ko[^:/\\n]*:"))
		return make_diagnosis(
			"not-built",
			"sudo apt-get install aqs-dkms linux-headers-$(uname -r) && sudo dkms autoinstall && sudo modprobe aqs",
			"The module is not built for the running kernel, %s.", system.release);
	if (are_signatures_required())
		return make_diagnosis(
			"secure-boot",
			"sudo modprobe aqs || sudo mokutil --import /var/lib/dkms/mok.pub",
			"The module is not loaded, and under Secure Boot the kernel loads only modules signed with a trusted key. If it rejects this one, enrol the key of DKMS and confirm that at the next boot.");
	return make_diagnosis("not-loaded", "sudo modprobe aqs",
			      "The module is built but not loaded.");
}

/* The module is loaded with device number 10:@minor, but @symptom describes the node. */
static struct diagnosis diagnose_bad_node(int minor, const char *symptom, const char *fix_prefix)
{
	g_autofree char *fix = g_strdup_printf("%ssudo mknod -m 666 " DEVICE " c 10 %d", fix_prefix,
					       minor);

	if (is_in_container())
		return make_diagnosis(
			"container", PASS_DEVICE_COMMAND,
			"The host has loaded the module, but this container was started without its device.");
	return make_diagnosis("no-device", fix, "The module is loaded, but " DEVICE " %s.",
			      symptom);
}

static struct diagnosis diagnose_open_error(const struct stat *node, int err)
{
	struct statvfs fs;

	if (err == EPERM)
		return make_diagnosis(
			"container", PASS_DEVICE_COMMAND,
			"A device cgroup forbids " DEVICE
			". Pass the device to the container, or give the service DeviceAllow=" DEVICE
			".");
	if (err != EACCES)
		return make_diagnosis("other", "", DEVICE " cannot be opened: %s.", strerror(err));
	if (!statvfs(DEVICE, &fs) && (fs.f_flag & ST_NODEV))
		return make_diagnosis("permissions", "sudo mount -o remount,dev /dev",
				      DEVICE " is on a file system that is mounted nodev.");
	if ((node->st_mode & 0666) == 0666)
		return make_diagnosis(
			"permissions", "sudo journalctl -g denied",
			"A security module, such as AppArmor or SELinux, forbids " DEVICE
			". Its log names the policy to change.");
	return make_diagnosis(
		"permissions", "sudo chmod 666 " DEVICE,
		"You may not read and write " DEVICE
		", which has mode %03o. If that mode is restored at boot, a udev rule sets it.",
		node->st_mode & 0777);
}

static struct diagnosis diagnose_open_device(int fd)
{
	g_autofree char *release = read_file("/sys/module/aqs/version");
	struct aqs_version version = {};
	int err;

	if (ioctl(fd, AQS_IOC_VERSION, &version))
		return make_diagnosis("other", "", DEVICE " refuses requests: %m.");
	if (version.abi != AQS_ABI_VERSION)
		return make_diagnosis(
			"version", RELOAD_COMMAND,
			"The loaded module has interface %u, and aqs " AQS_VERSION
			" needs %u. Install one release of both, stop the programs that use it, and load it again.",
			version.abi, AQS_ABI_VERSION);
	err = aqs_init();
	if (err)
		return make_diagnosis("other", "", "The module refuses to attach a thread: %s.",
				      strerror(err));
	return make_diagnosis(nullptr, "", DEVICE " is usable: module %s, interface %u.",
			      *release ? release : "loaded", version.abi);
}

static struct diagnosis diagnose_device(void)
{
	int fd, minor = find_device_minor();
	struct diagnosis diagnosis;
	struct stat node;

	if (stat(DEVICE, &node))
		return minor < 0 ? diagnose_missing_module() :
				   diagnose_bad_node(minor, "does not exist", "");
	/* If the module is not loaded, a stale node may now refer to another driver. */
	if (minor < 0 && !access("/proc/misc", R_OK))
		return diagnose_missing_module();
	if (minor >= 0 && (!S_ISCHR(node.st_mode) || node.st_rdev != makedev(10, minor)))
		return diagnose_bad_node(minor, "is not its device", "sudo rm " DEVICE " && ");

	fd = open(DEVICE, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return diagnose_open_error(&node, errno);
	diagnosis = diagnose_open_device(fd);
	close(fd);
	return diagnosis;
}

/* Unless the device is usable, print the diagnosis and exit with @status. */
void require_device(int status)
{
	struct diagnosis diagnosis = diagnose_device();

	if (diagnosis.problem)
		exit_with_error(status, "%s%s%s", diagnosis.text,
				*diagnosis.fix ? "\nTo fix it: " : "", diagnosis.fix);
}

int run_doctor_command(const struct options *options)
{
	struct diagnosis diagnosis = diagnose_device();

	if (options->json)
		print_json(json_pack("{s:b, s:s?, s:o, s:s?}", "usable", !diagnosis.problem,
				     "problem", diagnosis.problem, "message",
				     text_to_json(diagnosis.text), "fix",
				     *diagnosis.fix ? diagnosis.fix : nullptr));
	else
		printf("%s%s%s\n", diagnosis.text, *diagnosis.fix ? "\nTo fix it: " : "",
		       diagnosis.fix);
	return diagnosis.problem ? EXIT_FOUND : EXIT_SUCCESS;
}
