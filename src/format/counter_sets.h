/* The named sets of GPU metrics: what the recorder counts for them, and what the reader says they mean. */
#pragma once

struct set_counter {
    const char *set, *metric, *meaning;
};

static const struct set_counter set_counters[] = {
    {"speed", "sm__throughput.avg.pct_of_peak_sustained_elapsed", "compute, % of peak"},
    {"speed", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", "memory, % of peak"},
    {"speed", "sm__warps_active.avg.pct_of_peak_sustained_active", "occupancy reached, %"},
    {"speed", "gpu__time_duration.sum", "ns, without replay"},
    {"memory", "dram__throughput.avg.pct_of_peak_sustained_elapsed", "device memory, % of peak"},
    {"memory", "lts__throughput.avg.pct_of_peak_sustained_elapsed", "L2 cache, % of peak"},
    {"memory", "l1tex__throughput.avg.pct_of_peak_sustained_elapsed", "L1 cache, % of peak"},
    {"memory", "lts__t_sector_hit_rate.pct", "L2 hits, %"},
    {"memory", "dram__bytes_read.sum", "bytes read from device memory"},
    {"memory", "dram__bytes_write.sum", "bytes written to device memory"},
};
