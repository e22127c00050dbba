// SPDX-License-Identifier: GPL-2.0-only
/* Model files load exactly as saved or are rejected, and a failed save keeps the old file. */
#include <kselftest_harness.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "helpers.h"

FIXTURE(file)
{
	struct funksvd_model *model, *loaded;
	char directory[32], path[48];
	char *bytes;
	size_t size;
};

FIXTURE_SETUP(file)
{
	struct funksvd_options options = get_default_options();
	struct data data = { .spec = { 10, 8, 50, 2, 0.4, 1 } };

	generate_data(&data);
	options.factors = 3;
	self->model = train_model(&data, &options);
	self->bytes = serialize_model(self->model, &self->size);
	ASSERT_NE(NULL, mkdtemp(strcpy(self->directory, "/tmp/funksvd.XXXXXX")));
	snprintf(self->path, sizeof(self->path), "%s/model", self->directory);
}

/* No test may leave a temporary file behind. */
FIXTURE_TEARDOWN(file)
{
	unlink(self->path);
	EXPECT_EQ(0, rmdir(self->directory));
}

TEST_F(file, loads_as_saved_and_keeps_its_mode)
{
	struct stat st;

	ASSERT_EQ(0, funksvd_save(self->model, self->path));
	ASSERT_EQ(0, chmod(self->path, 0640));
	ASSERT_EQ(0, funksvd_save(self->model, self->path));
	ASSERT_EQ(0, stat(self->path, &st));
	EXPECT_EQ(0640, st.st_mode & 0777);
	ASSERT_EQ(0, funksvd_load(self->path, &self->loaded));
	EXPECT_TRUE(are_models_equal(self->model, self->loaded));
}

TEST_F(file, every_truncation_is_refused)
{
	for (size_t size = 0; size < self->size; size++) {
		ASSERT_NE(0, funksvd_load(create_memory_file(self->bytes, size), &self->loaded));
		EXPECT_NE(NULL,
			  strstr(funksvd_error(), size < 8 ? "not a funksvd model" : "truncated"));
	}
}

TEST_F(file, every_flipped_bit_is_refused)
{
	for (size_t bit = 0; bit < 8 * self->size; bit++) {
		self->bytes[bit / 8] ^= 1 << bit % 8;
		ASSERT_NE(0,
			  funksvd_load(create_memory_file(self->bytes, self->size), &self->loaded));
		self->bytes[bit / 8] ^= 1 << bit % 8;
	}
}

TEST_F(file, newer_format_is_reported)
{
	self->bytes[8] = 99;
	EXPECT_EQ(EPROTO, funksvd_load(create_memory_file(self->bytes, self->size), &self->loaded));
	EXPECT_NE(NULL, strstr(funksvd_error(), "format 99"));
}

TEST_F(file, a_failed_save_keeps_the_old_model)
{
	struct rlimit before, small;
	int err;

	ASSERT_EQ(0, funksvd_save(self->model, self->path));
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	small = (struct rlimit){ 200, before.rlim_max };
	setrlimit(RLIMIT_FSIZE, &small);
	err = funksvd_save(self->model, self->path);
	setrlimit(RLIMIT_FSIZE, &before);
	EXPECT_EQ(EFBIG, err);
	EXPECT_EQ(0, funksvd_load(self->path, &self->loaded));
}

TEST_F(file, only_a_model_is_replaced)
{
	FILE *file = fopen(self->path, "w");

	ASSERT_NE(NULL, file);
	fputs("1,2,3\n", file);
	fclose(file);
	EXPECT_EQ(EEXIST, funksvd_save(self->model, self->path));
	EXPECT_EQ(EINVAL, funksvd_save(self->model, self->directory));
}

TEST_HARNESS_MAIN
