/* Which launches to sample or count. */
#pragma once

#include "recorder/names.h"

/* Interns a kernel's name, which may be null, and notices NCCL's. */
struct name *policy_see_kernel(const char *symbol);

/* SAMPLING_TAKEN, SAMPLING_CONTINUOUS or SAMPLING_COUNTED, or why no launch at all is measured now. */
enum sampling_outcome policy_for_process(void);

/* The same for one launch, given the process's. It counts the launch. */
enum sampling_outcome policy_for_launch(enum sampling_outcome in_general, struct name *kernel, bool is_graph);

/* Whether the `kernels` setting lets it be measured. Null is a kernel with no name. */
bool policy_chooses_kernel(struct name *kernel);

/* Under the CUPTI lock, as each recording begins. */
void policy_begin(void);

/* While any stream is being captured into a graph, synchronizing or starting the sampler would ruin the
 * capture. */
bool capture_in_progress(void);
void capture_begins(void);
void capture_ends(void);
