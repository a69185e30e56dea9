/* What CUDA_INJECTION64_PATH names during the self-test. The hooks are in the test program. */
#include "cases.h"

__attribute__((constructor)) static void loaded(void)
{
    if (on_load)
        on_load();
}

int InitializeInjection(void)
{
    on_injection();
    return 1;
}
