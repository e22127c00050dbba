// SPDX-License-Identifier: MIT
/* Atomic replacement of a model file: a reader sees either the old model or the new one. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model_file.h"

struct temp_file {
	char target[PATH_MAX], directory[PATH_MAX], name[PATH_MAX + 64];
	FILE *file;
};

/* Refuse to replace a file that is not a model, so that a mistyped path cannot destroy data. */
static int check_replaceable(const char *path, const struct stat *st)
{
	char magic[sizeof(FSVD_MAGIC) - 1];
	size_t size;
	FILE *file;

	if (!S_ISREG(st->st_mode))
		return fsvd_fail(EINVAL, "%s: not a regular file", ESCAPED_PATH(path));
	file = fopen(path, "re");
	if (!file)
		return fsvd_fail_path(path);
	size = fread(magic, 1, sizeof(magic), file);
	fclose(file);
	if (memcmp(magic, FSVD_MAGIC, size))
		return fsvd_fail(EEXIST,
				 "%s: the file exists and is not a model, so it was not replaced",
				 ESCAPED_PATH(path));
	return 0;
}

/* Create a temporary file in the directory of @path's target, with the target's permissions. */
static int open_temp_file(struct temp_file *temp_file, const char *path)
{
	uint64_t state = (uint64_t)(fsvd_get_seconds() * 1e9) ^ (uint64_t)getpid() << 40;
	char copy[PATH_MAX];
	struct stat st;
	bool exists = !stat(path, &st);
	int fd, err;

	if (!exists && (errno != ENOENT || !*path))
		return fsvd_fail_path(path);
	err = exists ? check_replaceable(path, &st) : 0;
	if (err)
		return err;
	if (!realpath(path, temp_file->target))
		snprintf(temp_file->target, sizeof(temp_file->target), "%s", path);
	memcpy(copy, temp_file->target, sizeof(copy));
	snprintf(temp_file->directory, sizeof(temp_file->directory), "%s", dirname(copy));
	snprintf(temp_file->name, sizeof(temp_file->name), "%s/.funksvd-%016llx",
		 temp_file->directory, (unsigned long long)fsvd_random(&state));

	fd = open(temp_file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
	if (fd < 0)
		return fsvd_fail_path(path);
	if (exists && fchown(fd, -1, st.st_gid))
		st.st_mode &= ~0070;
	if (exists)
		fchmod(fd, st.st_mode & 0777);
	temp_file->file = fdopen(fd, "w");
	if (temp_file->file)
		return 0;
	close(fd);
	unlink(temp_file->name);
	return fsvd_fail_no_memory();
}

int funksvd_save_check(const char *path)
{
	struct temp_file temp_file;
	int err = open_temp_file(&temp_file, path);

	if (err)
		return err;
	fclose(temp_file.file);
	unlink(temp_file.name);
	return 0;
}

int funksvd_save(const struct funksvd_model *model, const char *path)
{
	char buffer[64 << 10];
	struct temp_file temp_file;
	int fd, err = open_temp_file(&temp_file, path);

	if (err)
		return err;
	setvbuf(temp_file.file, buffer, _IOFBF, sizeof(buffer));
	if (!fsvd_model_write(model, temp_file.file) || fflush(temp_file.file) ||
	    fsync(fileno(temp_file.file)))
		err = fsvd_fail_path(path);
	if (fclose(temp_file.file) && !err)
		err = fsvd_fail_path(path);
	if (!err && rename(temp_file.name, temp_file.target))
		err = fsvd_fail_path(path);
	if (err) {
		unlink(temp_file.name);
		return err;
	}

	fd = open(temp_file.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
	return 0;
}
