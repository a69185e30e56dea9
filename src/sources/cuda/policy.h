/* Which launches to sample. */
#pragma once

#include "recorder/names.h"

/* Interns a kernel's name, which may be null, and notices NCCL's. */
struct name *policy_see_kernel(const char *symbol);

/* SAMPLING_TAKEN, SAMPLING_CONTINUOUS, or why no launch at all is sampled now. */
enum sampling_outcome policy_for_process(void);

/* SAMPLING_TAKEN, or why not. It counts the launch. */
enum sampling_outcome policy_for_launch(struct name *kernel);

/* While any stream is being captured into a graph, synchronizing or starting the sampler would ruin the
 * capture. */
bool capture_in_progress(void);
void capture_begins(void);
void capture_ends(void);
