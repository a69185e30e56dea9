#include "nvtx_script.h"

int main(int argc, char **argv)
{
    char *text;
    for (int i = 1; i < argc; i++)
        if (!run_step(argv[i], &text))
            return 2;
    return 0;
}
