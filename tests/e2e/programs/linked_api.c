/* nvtx_script, linked with libprof. The further steps on, off, flush and set:NAME=VALUE print their results.
 */
#include <prof/prof.h>

#include "nvtx_script.h"

int main(int argc, char **argv)
{
    char *text;
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        if (run_step(argv[i], &text))
            continue;
        if (strcmp(step, "system") == 0) {
            printf("%d ", system(text));
        } else if (strcmp(step, "set") == 0) {
            const char *name = strsep(&text, "=");
            printf("%d ", prof_set(name, text));
        } else {
            printf("%d ", strcmp(step, "on") == 0    ? prof_start()
                          : strcmp(step, "off") == 0 ? prof_stop()
                                                     : prof_flush());
        }
    }
    return 0;
}
