/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * STEP() marks a step that a protocol needs, and KEPT() tests whether that step is enabled.  The
 * verifier omits the step that $OMIT names, and model_test.sh checks that an assertion then fails.
 * The script finds the names of the steps in the text of the model.
 *
 * Spin rejects a C call in an expression unless the function's name is in parentheses.
 */
#define KEPT(name)	c_expr { (strcmp)((getenv)("OMIT"), #name) }
#define STEP(name, code) if :: KEPT(name) -> code :: else fi

#define LOCK(lock)	atomic { !lock -> lock = true }
#define UNLOCK(lock)	lock = false
