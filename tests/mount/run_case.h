#ifndef MIOSAFS_TESTS_RUN_CASE_H
#define MIOSAFS_TESTS_RUN_CASE_H

/* The description of a test that QUICK=1 leaves out. */
#define FULL_ONLY "only in a full run"

/* Runs test_NAME of cases/SUITE.sh, and passes, skips or fails the calling Criterion test. */
void run_case(const char *suite, const char *name);

#endif
