#ifndef MIOSAFS_TESTS_RUN_CASE_H
#define MIOSAFS_TESTS_RUN_CASE_H

/* Runs test_NAME of cases/SUITE.sh, and passes, skips or fails the calling Criterion test. */
void run_case(const char *suite, const char *name);

#endif
