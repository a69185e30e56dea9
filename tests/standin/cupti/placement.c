/* Where in its code a kernel that is not replayed is sampled, and how often. */
#include "samples.h"

#include <string.h>

enum {
    MAIN_STALL_SAMPLES = 7,
    SECOND_STALL_SAMPLES = 2,
    SELECTED_SAMPLES = 1,
};

static size_t place_on_loads(const struct sim_work *kernel, struct sim_sample *samples, size_t pcs)
{
    if (strcmp(sim_kernel_profile(kernel->name)->word, "memory_bound") != 0)
        return 0;
    size_t loads = 0;
    for (uint64_t pc = 0; pc < kernel->code.text_size && loads < pcs; pc += SIM_INSTRUCTION_BYTES)
        if (sim_is_global_load(&kernel->code, pc))
            samples[STALLS_PER_PC * loads++].pc = pc;
    return loads;
}

struct sim_sample *place_samples(const struct sim_work *kernel, size_t pcs)
{
    const struct sim_profile *profile = sim_kernel_profile(kernel->name);
    uint64_t crc = kernel->code.cubin ? cubin_crc(kernel->code.cubin) : 0;
    const struct sim_sample mix[STALLS_PER_PC] = {
        {kernel->name, 0, (uint32_t)sim_stall(profile->main_stall), MAIN_STALL_SAMPLES, crc},
        {kernel->name, 0, (uint32_t)sim_stall(profile->second_stall), SECOND_STALL_SAMPLES, crc},
        {kernel->name, 0, (uint32_t)sim_stall("selected"), SELECTED_SAMPLES, crc},
    };
    struct sim_sample *samples = sim_zalloc(pcs, sizeof(mix));
    for (size_t i = 0; i < pcs; i++)
        memcpy(&samples[STALLS_PER_PC * i], mix, sizeof(mix));

    size_t loads = place_on_loads(kernel, samples, pcs);
    uint64_t step = sim_settings()->pc_step;
    uint64_t pc = 0;
    for (size_t i = loads; i < pcs; i++, pc += step) {
        while (loads && sim_is_global_load(&kernel->code, pc))
            pc += step;
        samples[STALLS_PER_PC * i].pc = pc;
        /* The loads take all but one, which leaves the launch's totals and its number of pairs alone. */
        if (loads) {
            samples[STALLS_PER_PC * i].count = 1;
            samples[STALLS_PER_PC * (i % loads)].count += MAIN_STALL_SAMPLES - 1;
        }
    }
    for (size_t i = 0; i < STALLS_PER_PC * pcs; i++)
        samples[i].pc = samples[i - i % STALLS_PER_PC].pc;
    return samples;
}
