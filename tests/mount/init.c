/*
 * case-init DIRECTORY COMMAND...: process 1 of a case. It runs COMMAND and exits with its status.
 * Meanwhile it leaves each orphan's status in DIRECTORY/PID, which is the only way to learn how a
 * daemon ended.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void record(const char *directory, pid_t pid, int code) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d", directory, pid);
    FILE *file = fopen(path, "w");
    if (file) {
        fprintf(file, "%d\n", code);
        fclose(file);
    }
}

int main(int argc, char **argv) {
    pid_t command = argc > 2 ? fork() : -1;
    if (command == 0) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        return EXIT_FAILURE;
    }
    int status = 0;
    for (pid_t pid; (pid = wait(&status)) > 0;) {
        int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        if (pid == command) {
            return code;
        }
        record(argv[1], pid, code);
    }
    return EXIT_FAILURE;
}
