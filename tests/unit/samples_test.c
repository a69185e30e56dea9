/* Every PC sample is some launch's, or is shown as no launch's. */
#include "support/events.h"
#include "support/expect.h"

#define EXPECT_SAMPLES(expected) EXPECT_ROWS("samples", "launch,kernel,pc,stall,samples", expected)
#define EXPECT_LAUNCHES(expected) EXPECT_ROWS("launches", "samples,not_sampled", expected)

static int set_up(void **state)
{
    set_up_trace(state);
    name_gpu_things();
    return 0;
}

TEST(each_launch_keeps_its_own_samples)
{
    for (uint32_t id = 1; id <= 2; id++) {
        enter_launch(10 * id, id, SAMPLING_TAKEN);
        sample(10 * id + 5, id, 16, 1, 3 * id);
        end_sampled_launch(10 * id + 5, id);
    }
    kernel(90, 1, 11, 2);
    kernel(90, 2, 21, 2);
    finish(100);
    EXPECT_SAMPLES("1,gemm,16,wait,3\n2,gemm,16,wait,6\n");
    EXPECT_LAUNCHES("3,\n6,\n");
    EXPECT_HEALTH("");
}

TEST(samples_that_come_after_their_kernel_still_join_it)
{
    enter_launch(10, 1, SAMPLING_TAKEN);
    sample(20, 1, 16, 1, 3);
    end_sampled_launch(20, 1);
    kernel(30, 1, 11, 2);
    flush_thread();
    mark(40, "between");
    on_thread(2);
    sample(90, 1, 32, 1, 4);
    finish(100);
    EXPECT_SAMPLES("1,gemm,16,wait,3\n1,gemm,32,wait,4\n");
    EXPECT_LAUNCHES("7,\n");
}

TEST(duplicate_pcs_make_one_row_for_each_stall_reason)
{
    enter_launch(10, 1, SAMPLING_TAKEN);
    sample(20, 1, 32, 1, UINT32_MAX);
    sample(20, 1, 16, 1, 1);
    sample(20, 1, 32, 2, 2);
    sample(20, 1, 32, 1, UINT32_MAX);
    end_sampled_launch(20, 1);
    kernel(30, 1, 11, 2);
    finish(100);
    EXPECT_SAMPLES("1,gemm,16,wait,1\n1,gemm,32,wait,8589934590\n1,gemm,32,barrier,2\n");
    EXPECT_ROWS("stalls", "kernel,stall,samples", "gemm,wait,8589934591\ngemm,barrier,2\n");
}

TEST(samples_with_no_launch_belong_to_their_function)
{
    sample(20, 0, 16, 1, 3);
    sample(20, 9, 32, 1, 4);
    finish(100);
    EXPECT_ROWS("samples", "launch,correlation,kernel,samples", ",,gemm,3\n,9,gemm,4\n");
    EXPECT_ROWS("kernels", "kernel,launches,total_ns,samples", "gemm,0,,7\n");
    EXPECT_HEALTH("samples_without_launch,7\n");
}

TEST(launch_not_sampled_has_no_count_but_one_with_no_samples_has_zero)
{
    enter_launch(10, 1, SAMPLING_THINNED);
    leave_call(11);
    enter_launch(20, 2, SAMPLING_TAKEN);
    end_sampled_launch(25, 2);
    ADD(kernel, 90, .correlation = 1, .kernel = 2, .start = wall_at(12), .duration = 9);
    kernel(90, 2, 21, 2);
    finish(100);
    EXPECT_LAUNCHES(",thinned\n0,\n");
    EXPECT_ROWS("kernels", "kernel,sampled,samples", "relu,0,\ngemm,1,0\n");
}

TEST(launch_whose_samples_may_be_incomplete_has_no_count)
{
    enter_launch(10, 1, SAMPLING_TAKEN);
    sample(20, 1, 16, 1, 3);
    drop_events(21, 1);
    end_sampled_launch(22, 1);
    enter_launch(30, 2, SAMPLING_TAKEN);
    sample(40, 2, 16, 1, 4);
    ADD(sampling_end, 40, .correlation = 2, .sampling = SAMPLING_OVERFLOW);
    leave_call(40);
    kernel(90, 1, 11, 2);
    kernel(90, 2, 31, 2);
    finish(100);
    EXPECT_LAUNCHES(",interrupted\n,overflow\n");
    EXPECT_HEALTH("dropped_events,1\nunfinished_calls,1\nsamples_without_launch,7\n");
}

TEST(samples_of_a_call_that_ran_two_kernels_go_to_neither)
{
    enter_launch(10, 1, SAMPLING_TAKEN);
    sample(20, 1, 16, 1, 3);
    end_sampled_launch(20, 1);
    kernel(90, 1, 11, 2);
    kernel(90, 1, 14, 2);
    finish(100);
    EXPECT_ROWS("launches", "samples", "\n\n");
    EXPECT_SAMPLES(",gemm,16,wait,3\n");
}

TEST(losses_are_counted_by_cause)
{
    ADD(loss, 10, .what = LOSS_SAMPLE_BUFFERS, .count = 4);
    ADD(loss, 10, .what = LOSS_GPU_RECORDS, .count = 1);
    ADD(loss, 10, .what = LOSS_SAMPLES_OUTSIDE_KERNELS, .count = 2);
    ADD(loss, 10, .what = LOSS_SAMPLES_DROPPED, .count = UINT64_MAX);
    ADD(loss, 10, .what = LOSS_SAMPLES_DROPPED, .count = 3);
    finish(100);
    EXPECT_HEALTH("dropped_gpu_records,1\ndropped_samples,9223372036854775807\n"
                  "sampling_overflows,4\nsamples_outside_kernels,2\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_launch_keeps_its_own_samples, set_up),
        cmocka_unit_test_setup(samples_that_come_after_their_kernel_still_join_it, set_up),
        cmocka_unit_test_setup(duplicate_pcs_make_one_row_for_each_stall_reason, set_up),
        cmocka_unit_test_setup(samples_with_no_launch_belong_to_their_function, set_up),
        cmocka_unit_test_setup(launch_not_sampled_has_no_count_but_one_with_no_samples_has_zero, set_up),
        cmocka_unit_test_setup(launch_whose_samples_may_be_incomplete_has_no_count, set_up),
        cmocka_unit_test_setup(samples_of_a_call_that_ran_two_kernels_go_to_neither, set_up),
        cmocka_unit_test_setup(losses_are_counted_by_cause, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
