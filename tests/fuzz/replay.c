/* Runs a target once on each file of a folder, in any build. */
#include <dirent.h>
#include <stdio.h>

#include "base/memory.h"
#include "support/scratch.h"
#include "target.h"

static void replay(const char *path)
{
    FILE *file = fopen(path, "re");
    REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = ftell(file);
    uint8_t *data = must_calloc(size, 1);
    REQUIRE(fseek(file, 0, SEEK_SET) == 0 && fread(data, 1, size, file) == size);
    fclose(file);
    fprintf(stderr, "%s\n", path);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

int main(int argc, char **argv)
{
    struct dirent **entries;
    int count = argc == 2 ? scandir(argv[1], &entries, is_visible, alphasort) : 0;
    if (count <= 0) {
        fprintf(stderr, "usage: %s FOLDER_OF_INPUTS\n", argv[0]);
        return 2;
    }
    for (int i = 0; i < count; i++) {
        char *path = must_asprintf("%s/%s", argv[1], entries[i]->d_name);
        replay(path);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return 0;
}
