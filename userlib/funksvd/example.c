// SPDX-License-Identifier: MIT
/* example FILE USER ITEM: train on FILE, and print the predicted rating of ITEM by USER. */
#include <funksvd.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	struct funksvd_ratings *ratings = NULL;
	struct funksvd_model *model = NULL;
	struct funksvd_options options;
	int err;

	if (argc != 4)
		return 2;
	funksvd_options_init(&options);
	err = funksvd_read(argv[1], NULL, &ratings);
	if (!err)
		err = funksvd_train(ratings, &options, &model, NULL);
	if (err)
		fprintf(stderr, "%s\n", funksvd_error());
	else
		printf("%.7g\n", funksvd_predict(model, argv[2], argv[3]).rating);
	funksvd_model_free(model);
	funksvd_ratings_free(ratings);
	return !!err;
}
