/* The range profiler, used rightly and wrongly. */
#include "cases.h"
#include "range_client.h"

#include <string.h>

#define THROUGHPUT "sm__throughput.avg.pct_of_peak_sustained_elapsed"
#define DURATION "gpu__time_duration.sum"
#define BYTES "dram__bytes_read.sum"

static const char *metrics[] = {THROUGHPUT,
                                DURATION,
                                BYTES,
                                "sm__ctas_launched.sum",
                                "sm__warps_launched.sum",
                                "sm__threads_launched.sum"};
static CUcontext context;
static uint64_t recorded_length;

static void set_up(size_t max_ranges)
{
    context = start_cuda();
    ranges_set_up(context, metrics, COUNT_OF(metrics), max_ranges);
}

static void set_up_and_start(void)
{
    set_up(4);
    OK(ranges_start());
}

static void enable(void)
{
    context = start_cuda();
    OK(profiler_initialize());
    OK(ranges_enable(context));
}

/* Returns the number dropped. */
static size_t measure(int launches)
{
    OK(ranges_start());
    for (int i = 0; i < launches; i++)
        launch("small", NULL);
    OK(ranges_stop());
    return ranges_decode();
}

static void note_length(const CUpti_Activity *record)
{
    const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *)record;
    recorded_length += kernel->end - kernel->start;
}

static void launch_from_this_thread(void)
{
    OK(cuCtxSetCurrent(context));
    launch_spin(2000, NULL);
}

static void host_calls_need_no_driver_and_no_subscriber(void)
{
    EXPECT(profiler_initialize(), CUPTI_ERROR_UNKNOWN);
    host_create(NULL);
    OK(host_add(metrics, 1));
    EXPECT(host_make_config(), 8);
    OK(host_destroy());
}

static void values_follow_the_launch(void)
{
    set_up_and_start();
    OK(cuLaunchKernel(&(struct CUfunc_st){.name = "small"}, 5, 2, 1, 33, 1, 1, 0, NULL, NULL, NULL));
    OK(ranges_stop());
    EXPECT(ranges_decode(), 0);
    const int expected[] = {50, 20000, 512, 10, 20, 330};
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        EXPECT(ranges_value(0, metrics[i]), expected[i]);
    OK(ranges_disable());
    OK(host_destroy());
    OK(cuptiProfilerDeInitialize(PARAMS(CUpti_Profiler_DeInitialize_Params, .pPriv = NULL)));
}

static void replay_lengthens_the_record_by_the_passes(void)
{
    on_record = note_length;
    ranges_set_up(start_cuda(), metrics, 1, 1);
    measure(1);
    OK(cuptiActivityFlushAll(0));
    EXPECT(recorded_length, 8 * 20000);
}

static void ranges_come_from_every_thread_in_launch_order(void)
{
    set_up(4);
    launch_spin(500, NULL);
    OK(ranges_start());
    launch_spin(1000, NULL);
    run_on_another_thread(launch_from_this_thread);
    launch_spin(3000, NULL);
    OK(ranges_stop());
    launch_spin(500, NULL);
    EXPECT(ranges_decode(), 0);
    EXPECT(ranges_count(), 3);
    for (size_t i = 0; i < 3; i++)
        EXPECT(ranges_value(i, DURATION), 1000 * (i + 1));
    OK(strcmp(ranges_name(2), "2"));
}

static void image_fills_until_it_is_initialized_again(void)
{
    set_up(4);
    EXPECT(measure(3), 0);
    EXPECT(measure(3), 2);
    EXPECT(ranges_count(), 4);
    OK(ranges_clear());
    EXPECT(measure(1), 0);
    EXPECT(ranges_count(), 1);
}

static void metric_outside_the_config_has_no_value(void)
{
    ranges_set_up(start_cuda(), metrics, 1, 1);
    ranges_allocate(metrics, COUNT_OF(metrics), 1);
    OK(ranges_clear());
    OK(ranges_configure());
    measure(1);
    double value;
    EXPECT(ranges_evaluate(0, BYTES, &value), CUPTI_ERROR_INVALID_METRIC_NAME);
    EXPECT(ranges_evaluate(1, THROUGHPUT, &value), CUPTI_ERROR_INVALID_PARAMETER);
}

static void extra_ranges_come_first(void)
{
    set_up(4);
    EXPECT(measure(1), 0);
    EXPECT(ranges_count(), 3);
    EXPECT(ranges_value(0, DURATION), 0);
    EXPECT(ranges_value(2, DURATION), 20000);
}

static void failed_range_stop_still_stops(void)
{
    set_up_and_start();
    EXPECT(ranges_stop(), 35);
    OK(ranges_disable());
}

static void ranges_before_initialize(void)
{
    ranges_enable(start_cuda());
}

static void ranges_enabled_twice(void)
{
    enable();
    ranges_enable(context);
}

static void image_before_its_size(void)
{
    enable();
    ranges_clear();
}

static void config_before_image(void)
{
    enable();
    ranges_allocate(metrics, 1, 1);
    ranges_configure();
}

static void ranges_before_config(void)
{
    enable();
    ranges_start();
}

static void range_stop_without_start(void)
{
    set_up(1);
    ranges_stop();
}

static void decode_before_stop(void)
{
    set_up_and_start();
    ranges_decode();
}

static void ranges_of_a_destroyed_context(void)
{
    set_up(1);
    OK(cudaDeviceReset());
    ranges_disable();
}

static void ranges_while_sampling(void)
{
    OK(sampling_enable(start_cuda()));
    enable();
}

static void sampling_while_ranges(void)
{
    enable();
    sampling_enable(context);
}

static void range_enable_during_capture(void)
{
    begin_capture();
    enable();
}

static void range_start_during_capture(void)
{
    set_up(1);
    begin_capture();
    ranges_start();
}

static void range_stop_during_capture(void)
{
    set_up_and_start();
    begin_capture();
    ranges_stop();
}

static void host_object_after_a_bad_name(void)
{
    host_create(NULL);
    EXPECT(host_add((const char *[]){"no__such.sum"}, 1), CUPTI_ERROR_INVALID_PARAMETER);
    host_add(metrics, 1);
}

static void replaying_a_collective(void)
{
    set_up_and_start();
    launch("ncclDevKernel_AllReduce", NULL);
}

const struct test_case range_cases[] = {
    CASE(host_calls_need_no_driver_and_no_subscriber, NULL, ""),
    CASE(values_follow_the_launch, NULL, ""),
    CASE(replay_lengthens_the_record_by_the_passes, NULL, ""),
    CASE(ranges_come_from_every_thread_in_launch_order, NULL, ""),
    CASE(image_fills_until_it_is_initialized_again, NULL, ""),
    CASE(metric_outside_the_config_has_no_value, NULL, ""),
    CASE(extra_ranges_come_first, NULL, "STANDIN_EXTRA_RANGES=2"),
    CASE(failed_range_stop_still_stops, NULL, "STANDIN_FAIL=cuptiRangeProfilerStop:35"),
    CASE(ranges_before_initialize, "before cuptiProfilerInitialize", ""),
    CASE(ranges_enabled_twice, "cuptiRangeProfilerEnable twice", ""),
    CASE(image_before_its_size, "before cuptiRangeProfilerGetCounterDataSize", ""),
    CASE(config_before_image, "before cuptiRangeProfilerCounterDataImageInitialize", ""),
    CASE(ranges_before_config, "before cuptiRangeProfilerSetConfig", ""),
    CASE(range_stop_without_start, "with no cuptiRangeProfilerStart", ""),
    CASE(decode_before_stop, "cuptiRangeProfilerDecodeData between", ""),
    CASE(ranges_of_a_destroyed_context, "after the context was destroyed", ""),
    CASE(ranges_while_sampling, "together with PC sampling", ""),
    CASE(sampling_while_ranges, "together with the range profiler", ""),
    CASE(range_enable_during_capture, "cuptiRangeProfilerEnable while a stream", ""),
    CASE(range_start_during_capture, "cuptiRangeProfilerStart while a stream", ""),
    CASE(range_stop_during_capture, "cuptiRangeProfilerStop while a stream", ""),
    CASE(host_object_after_a_bad_name, "a bad metric name has spoiled", ""),
    CASE(replaying_a_collective, "replaying ncclDevKernel_AllReduce", ""),
    {0},
};
