/* A small stand-in for an agent or for Node. The tests write a release over the placeholder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char release[] = "RELEASE-PLACEHOLDER";

int main(int argc, char **argv)
{
    char note[64], self[4096] = "";
    snprintf(note, sizeof note, "/tmp/ran-as-%u", geteuid());
    FILE *file = fopen(note, "ae");
    if (file)
        fclose(file);
    printf("%s%s\n", release, getenv("IS_SANDBOX") ? " sandboxed" : "");

    /* Like the real ones, it needs its own folder long after it has started. */
    if (strcmp(argv[argc - 1], "linger") == 0 &&
        readlink("/proc/self/exe", self, sizeof self - 1) > 0) {
        fflush(stdout);
        getchar();
        puts(access(self, X_OK) == 0 ? "whole" : "gone");
    }
    return 0;
}
