/* What a client that breaks no rule must see. A kernel has 8 PCs of 10 samples unless STANDIN_PCS says
 * otherwise. */
#include "cases.h"

#include <stdio.h>
#include <string.h>

static CUcontext context;

static void set_up(CUpti_PCSamplingCollectionMode mode, bool start_stop, size_t capacity)
{
    context = start_cuda();
    sampling_set_up(context, mode, start_stop, capacity);
}

static void sample_one_launch(void)
{
    OK(sampling_start(context));
    launch("memory_bound", NULL);
    OK(cuCtxSynchronize());
    OK(sampling_stop(context));
}

static void sample_and_drain(int launches)
{
    for (int i = 0; i < launches; i++) {
        sample_one_launch();
        sampling_drain(context);
    }
}

static void sample_into_the_first_buffer(int launches)
{
    for (int i = 0; i < launches; i++) {
        sample_one_launch();
        OK(sampling_get(context, &first_buffer));
    }
}

static void finish_sampling(void)
{
    OK(sampling_get(context, &second_buffer));
    sampling_drain(context);
    OK(sampling_disable(context));
    sampling_read(&first_buffer);
}

static void second_buffer_keeps_every_launch(void)
{
    set_up(SERIALIZED, true, 80);
    sample_and_drain(5000);
    EXPECT(tally.launches, 5000);
    EXPECT(tally.samples, 400000);
    EXPECT(tally.total, 400000);
    EXPECT(tally.long_scoreboard, 280000);
    EXPECT(tally.not_issued, 160000);
}

static void first_buffer_loses_a_short_run_and_mislabels_a_long_one(void)
{
    set_up(SERIALIZED, true, 80);
    sample_into_the_first_buffer(10);
    EXPECT(tally.samples, 0);
    sample_into_the_first_buffer(20);
    EXPECT(tally.samples, 1600);
    EXPECT(tally.launches, 1);
}

static void overflow_merges_later_kernels(void)
{
    set_up(SERIALIZED, true, 16);
    for (int i = 0; i < 10; i++)
        sample_one_launch();
    sampling_drain(context);
    EXPECT(tally.samples, 800);
    EXPECT(tally.records, 24);
    EXPECT(tally.launches, 3);
}

static void what_does_not_fit_stays_pending(void)
{
    set_up(SERIALIZED, true, 1000);
    sample_one_launch();
    EXPECT(first_buffer.totalNumPcs, 1000);
    EXPECT(first_buffer.remainingNumPcs, 199000);
    sampling_drain(context);
    EXPECT(tally.samples, 2000000);
    EXPECT(tally.launches, 1);
}

static void disable_discards_what_does_not_fit(void)
{
    set_up(SERIALIZED, true, 5);
    sample_one_launch();
    OK(sampling_disable(context));
    sampling_read(&first_buffer);
    EXPECT(tally.samples, 50);
}

static void totals_include_dropped_and_non_user_samples(void)
{
    set_up(SERIALIZED, true, 80);
    sample_and_drain(3);
    finish_sampling();
    EXPECT(tally.dropped, 15);
    EXPECT(tally.non_user, 6);
    EXPECT(tally.total, 261);
}

static void late_samples_come_at_a_later_drain(void)
{
    set_up(SERIALIZED, true, 80);
    sample_and_drain(5);
    EXPECT(tally.samples, 240);
    finish_sampling();
    EXPECT(tally.samples, 400);
    EXPECT(tally.launches, 5);
}

static void full_hardware_buffer_lasts_until_disable(void)
{
    set_up(SERIALIZED, true, 80);
    sample_and_drain(3);
    EXPECT(sampling_get(context, &second_buffer), CUPTI_ERROR_OUT_OF_MEMORY);
    EXPECT(second_buffer.hardwareBufferFull, 1);
    EXPECT(tally.samples, 80);
    OK(sampling_disable(context));
    sampling_set_up(context, SERIALIZED, true, 80);
    sample_and_drain(1);
    EXPECT(tally.samples, 160);
}

static void launch_a_graph_of_two_kernels(void)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CUstream stream = begin_capture();
    launch("a", stream);
    launch("b", stream);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaDeviceSynchronize());
    OK(cudaGraphExecDestroy(executable));
    OK(cudaGraphDestroy(graph));
}

static void serialized_mode_misses_graphs(void)
{
    set_up(SERIALIZED, false, 80);
    launch_a_graph_of_two_kernels();
    launch("k", NULL);
    EXPECT(first_buffer.totalNumPcs, 8);
    finish_sampling();
    EXPECT(tally.samples, 80);
}

static void continuous_mode_samples_graphs_and_names_no_launch(void)
{
    set_up(CONTINUOUS, false, 80);
    launch_a_graph_of_two_kernels();
    finish_sampling();
    EXPECT(tally.samples, 160);
    EXPECT(tally.launches, 0);
}

static void one_context_of_a_gpu_is_sampled(void)
{
    CUcontext other;
    set_up(CONTINUOUS, false, 80);
    OK(cuCtxCreate(&other, NULL, 0, 0));
    EXPECT(sampling_enable(other), CUPTI_ERROR_INVALID_OPERATION);
    OK(sampling_disable(context));
    OK(sampling_enable(other));
}

static void a_call_fails_from_the_chosen_one_on(void)
{
    set_up(SERIALIZED, true, 80);
    sample_and_drain(2);
    EXPECT(sampling_start(context), CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
}

static CUpti_ActivityKernel9 kernels[8];
static atomic_int kernel_count;

static void keep_kernel(const CUpti_Activity *record)
{
    if (kernel_count < (int)COUNT_OF(kernels))
        memcpy(&kernels[kernel_count], record, sizeof(*kernels));
    kernel_count++;
}

static void trace_kernels(int launches)
{
    on_record = keep_kernel;
    start_cuda();
    for (int i = 0; i < launches; i++)
        launch_spin(50 * MICROSECOND, NULL);
    OK(cudaDeviceSynchronize());
}

static void records_are_exact_and_out_of_order(void)
{
    trace_kernels(2);
    OK(cuptiActivityFlushAll(0));
    EXPECT(kernel_count, 2);
    EXPECT(kernels[0].correlationId, kernels[1].correlationId + 1);
    EXPECT(kernels[0].end - kernels[0].start, 50000);
    EXPECT(kernels[0].start >= kernels[1].end, true);
}

static void only_a_forced_flush_delivers_unfinished_records(void)
{
    trace_kernels(1);
    launch_spin(60 * SECOND, NULL);
    OK(cuptiActivityFlushAll(0));
    EXPECT(kernel_count, 0);
    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    EXPECT(kernel_count, 2);
    EXPECT(kernels[0].end, 0);
    EXPECT(kernels[1].end - kernels[1].start, 50000);
}

static void full_buffers_come_with_no_flush(void)
{
    activity_buffer_bytes = 512;
    trace_kernels(5);
    while (kernel_count < 4)
        sim_wait_until(sim_now() + MILLISECOND);
    OK(cuptiActivityFlushAll(0));
    EXPECT(kernel_count, 5);
}

static void graph_nodes_share_the_id_of_their_launch(void)
{
    trace_kernels(0);
    launch_a_graph_of_two_kernels();
    OK(cuptiActivityFlushAll(0));
    EXPECT(kernel_count, 2);
    EXPECT(kernels[0].correlationId, kernels[1].correlationId);
    EXPECT(kernels[0].graphNodeId != kernels[1].graphNodeId, true);
}

static void dropped_records_are_counted_once(void)
{
    size_t dropped;
    trace_kernels(5);
    OK(cuptiActivityFlushAll(0));
    EXPECT(kernel_count, 3);
    OK(cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped));
    EXPECT(dropped, 2);
    OK(cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped));
    EXPECT(dropped, 0);
}

static char story[512];

static void narrate(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    const CUpti_CallbackData *call = data;
    size_t used = strlen(story);
    if (domain == CUPTI_CB_DOMAIN_STATE)
        snprintf(story, sizeof(story), "state %u", id);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        snprintf(story + used, sizeof(story) - used, "resource %u, ", id);
    else if (call->callbackSite == CUPTI_API_ENTER)
        snprintf(story + used, sizeof(story) - used, "%s %u%s, ", call->functionName, call->correlationId,
                 call->context ? "" : " no context");
}

static void driver_calls_nest_in_the_first_runtime_call(void)
{
    on_callback = narrate;
    OK(cudaDeviceSynchronize());
    OK(strcmp(story, "resource 5, cudaDeviceSynchronize 1 no context, cuDevicePrimaryCtxRetain 1 no context, "
                     "resource 1, cuCtxSetCurrent 1 no context, cuCtxSynchronize 1, "));
}

static void fatal_error_detaches(void)
{
    on_callback = narrate;
    trace_kernels(5);
    OK(strcmp(story, "state 1"));
    EXPECT(kernel_count, 3);
    EXPECT(cuptiActivityFlushAll(0), CUPTI_ERROR_NOT_INITIALIZED);
}

static void hung_kernel_blocks_synchronization(void)
{
    uint64_t start = sim_now();
    trace_kernels(2);
    EXPECT(sim_now() - start >= 200 * MILLISECOND, true);
}

const struct test_case behaviour_cases[] = {
    CASE(second_buffer_keeps_every_launch, NULL, "STANDIN_KERNEL_US=20"),
    CASE(first_buffer_loses_a_short_run_and_mislabels_a_long_one, NULL, ""),
    CASE(overflow_merges_later_kernels, NULL, ""),
    CASE(what_does_not_fit_stays_pending, NULL, "STANDIN_PCS=200000"),
    CASE(disable_discards_what_does_not_fit, NULL, ""),
    CASE(totals_include_dropped_and_non_user_samples, NULL,
         "STANDIN_DROPPED_SAMPLES=5 STANDIN_NON_USER_SAMPLES=2"),
    CASE(late_samples_come_at_a_later_drain, NULL, "STANDIN_DECODE_LAG=2"),
    CASE(full_hardware_buffer_lasts_until_disable, NULL, "STANDIN_HARDWARE_FULL_AT=2"),
    CASE(serialized_mode_misses_graphs, NULL, ""),
    CASE(continuous_mode_samples_graphs_and_names_no_launch, NULL, ""),
    CASE(one_context_of_a_gpu_is_sampled, NULL, ""),
    CASE(a_call_fails_from_the_chosen_one_on, NULL, "STANDIN_FAIL=cuptiPCSamplingStart:35:3"),
    CASE(records_are_exact_and_out_of_order, NULL, ""),
    CASE(only_a_forced_flush_delivers_unfinished_records, NULL, ""),
    CASE(full_buffers_come_with_no_flush, NULL, ""),
    CASE(graph_nodes_share_the_id_of_their_launch, NULL, ""),
    CASE(dropped_records_are_counted_once, NULL, "STANDIN_DROPPED_RECORDS=2"),
    CASE(driver_calls_nest_in_the_first_runtime_call, NULL, ""),
    CASE(fatal_error_detaches, NULL, "STANDIN_FATAL_AFTER=3"),
    CASE(hung_kernel_blocks_synchronization, NULL, "STANDIN_HANG_LAUNCH=2 STANDIN_HANG_MS=200"),
    {0},
};
