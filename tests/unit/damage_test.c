/* Damage costs the damaged chunks and nothing else, and is reported where it is. */
#include "support/events.h"
#include "support/expect.h"
#include "support/random.h"

enum {
    THREADS = 2,
    ROUNDS = 3,
    /* A start, then a chunk for each thread in each round, then a stop. */
    CHUNKS = 1 + ROUNDS * THREADS + 1,
    ALL_CHUNKS = (1 << CHUNKS) - 1,
};

/*
 * Chunk N is at time 100 N. It pops the range that its thread's previous chunk left open, holds a whole
 * range, and leaves a range open. So a reader that pairs across a lost chunk gives a wrong duration.
 */
static int set_up(void **state)
{
    set_up_trace(state);
    for (int chunk = 1; chunk < CHUNKS - 1; chunk++) {
        on_thread(1 + chunk % THREADS);
        if (chunk > THREADS)
            pop(100 * chunk);
        push(100 * chunk + 10, "whole");
        pop(100 * chunk + 20);
        if (chunk + THREADS < CHUNKS - 1)
            push(100 * chunk + 30, "across");
        flush_thread();
    }
    stop_recording(100 * CHUNKS);
    VEC_PUSH(&built.chunk_offsets, built.bytes.count);
    return 0;
}

/* A bit for each chunk in which such a span begins. */
struct seen {
    unsigned whole, across, unclosed;
};

static void see_span(const struct prof_span *span, void *user)
{
    struct seen *seen = user;
    int64_t chunk = span->start_ns / 100;
    bool whole = strcmp(span->label->name, "whole") == 0, closed = span->end_ns != PROF_UNKNOWN;
    assert_string_equal(span->label->name, whole ? "whole" : "across");
    assert_in_range(chunk, 1, CHUNKS - 2);
    assert_int_equal(span->start_ns % 100, whole ? 10 : 30);
    assert_int_equal(span->duration_ns, whole ? 10 : closed ? 100 * THREADS - 30 : PROF_UNKNOWN);
    assert_int_equal(span->thread->tid, 1 + chunk % THREADS);
    assert_int_equal(span->depth, 0);
    unsigned *bits = whole ? &seen->whole : closed ? &seen->across : &seen->unclosed;
    assert_false(*bits >> chunk & 1);
    *bits |= 1u << chunk;
}

static const struct prof_health *health_row(const struct prof_trace *trace, const char *name)
{
    const struct prof_health *row;
    for (size_t i = 0; (row = prof_trace_health(trace, i)) && strcmp(row->name, name) != 0;)
        i++;
    return row;
}

/* `intact` has a bit for each chunk. `how` is null if nothing should be called damaged. */
static void expect_reading(const void *bytes, size_t size, unsigned intact, const char *how, size_t offset)
{
    scratch_write("trace.bin", bytes, size);
    struct seen seen = {0};
    struct prof_trace *trace = must_open();
    REPLAY(trace, &seen, .span = see_span);

    unsigned of_rings = intact & ALL_CHUNKS >> 1 & ~1u, leave_open = of_rings & ALL_CHUNKS >> (1 + THREADS);
    assert_int_equal(seen.whole, of_rings);
    assert_int_equal(seen.across, leave_open & of_rings >> THREADS);
    assert_int_equal(seen.unclosed, leave_open & ~seen.across);

    const struct prof_health *damage = health_row(trace, "damaged_chunks");
    assert_int_equal(damage ? damage->count : 0, how != NULL);
    if (damage && how) {
        char *where = must_asprintf("trace.bin is %s at byte %zu;", how, offset);
        EXPECT_CONTAINS(damage->meaning, where);
        free(where);
    }
    assert_int_equal(health_row(trace, "missing_chunks") || health_row(trace, "lost_spool"),
                     intact != ALL_CHUNKS);
    prof_trace_close(trace);
}

TEST(cut_at_every_length_gives_the_whole_chunks_before_it)
{
    const size_t *offsets = built.chunk_offsets.items;
    for (size_t size = 0; size < offsets[1]; size++) {
        struct error err;
        scratch_write("trace.bin", built.bytes.items, size);
        assert_null(open_saved(&err));
    }
    for (size_t size = offsets[1], whole = 1; size <= built.bytes.count; size++) {
        whole += whole < CHUNKS && size == offsets[whole + 1];
        expect_reading(built.bytes.items, size, (1u << whole) - 1,
                       size > offsets[whole] ? "cut short in the chunk" : NULL, offsets[whole]);
    }
}

/* A flip in a header's size can make the last chunk seem to run past the end, which is what a cut is. */
static bool seems_cut(size_t chunk)
{
    struct chunk_header header;
    size_t offset = built.chunk_offsets.items[chunk];
    return chunk == CHUNKS - 1 &&
           chunk_header_parse(built.bytes.items + offset, built.bytes.count - offset, &header) == HEADER_CUT;
}

TEST(any_flipped_bit_costs_exactly_its_chunk)
{
    const size_t *offsets = built.chunk_offsets.items;
    for (size_t at = 0, chunk = 0; at < built.bytes.count; at++) {
        chunk += at == offsets[chunk + 1];
        /* Every bit of the first three chunks and the last; the others differ from those only in place. */
        for (unsigned bit = 0; bit < 8; bit++) {
            if (chunk > 2 && chunk < CHUNKS - 1 && bit != at % 8)
                continue;
            built.bytes.items[at] ^= 1u << bit;
            expect_reading(built.bytes.items, built.bytes.count, ALL_CHUNKS & ~(1u << chunk),
                           seems_cut(chunk) ? "cut short in the chunk" : "damaged, first", offsets[chunk]);
            built.bytes.items[at] ^= 1u << bit;
        }
    }
}

TEST(any_set_of_missing_chunks_gives_the_rest)
{
    const size_t *offsets = built.chunk_offsets.items;
    for (unsigned kept = 1; kept <= ALL_CHUNKS; kept++) {
        byte_vec file = {0};
        for (size_t chunk = 0; chunk < CHUNKS; chunk++)
            if (kept >> chunk & 1)
                append_bytes(&file, built.bytes.items + offsets[chunk], offsets[chunk + 1] - offsets[chunk]);
        expect_reading(file.items, file.count, kept, NULL, 0);
        VEC_FREE(&file);
    }
}

TEST(garbage_between_chunks_costs_nothing)
{
    /* The search for the next header reads 64 KB at a time. */
    static const size_t sizes[] = {1, 7, 207, 208, 4096, 65500, 65528, 65535, 65536, 65537, 65538, 200000};
    static const char decoy[] = CHUNK_MAGIC "\xc8\0\0\0" CHUNK_TAG;
    uint64_t seed = 1;
    for (size_t chunk = 0; chunk <= CHUNKS; chunk++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            size_t offset = built.chunk_offsets.items[chunk];
            byte_vec file = {0};
            append_bytes(&file, built.bytes.items, offset);
            VEC_PUSH(&file, 0);
            while (file.count < offset + sizes[i]) {
                append_bytes(&file, &(uint64_t){random_next(&seed)}, 1 + random_below(&seed, 8));
                append_bytes(&file, decoy, random_below(&seed, 50) ? 0 : sizeof decoy);
            }
            file.count = offset + sizes[i];
            append_bytes(&file, built.bytes.items + offset, built.bytes.count - offset);
            expect_reading(file.items, file.count, ALL_CHUNKS, "damaged, first", offset);
            VEC_FREE(&file);
        }
    }
}

TEST(chunk_cut_short_in_the_middle_of_the_file_costs_only_itself)
{
    const size_t *offsets = built.chunk_offsets.items;
    for (size_t cut = offsets[3] + 1; cut < offsets[4]; cut++) {
        byte_vec file = {0};
        append_bytes(&file, built.bytes.items, cut);
        append_bytes(&file, built.bytes.items + offsets[4], built.bytes.count - offsets[4]);
        expect_reading(file.items, file.count, ALL_CHUNKS & ~(1u << 3), "damaged, first", offsets[3]);
        VEC_FREE(&file);
    }
}

TEST(sealed_chunk_of_nonsense_is_a_gap_like_any_other)
{
    begin_trace();
    push(10, "first");
    flush_thread();
    pop(20);
    push(30, "second");
    flush_thread();
    struct chunk_header header;
    built.bytes.count = VEC_LAST(&built.chunk_offsets);
    memcpy(&header, built.bytes.items + built.bytes.count, sizeof header);
    append_packed(&built.bytes, header, "nonsense", 8);
    pop(40);
    finish(100);
    EXPECT_ROWS("spans", "name,duration_ns", "first,\n");
    EXPECT_HEALTH("damaged_chunks,1\norphan_pops,1\nunclosed_spans,1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(cut_at_every_length_gives_the_whole_chunks_before_it, set_up),
        cmocka_unit_test_setup(any_flipped_bit_costs_exactly_its_chunk, set_up),
        cmocka_unit_test_setup(any_set_of_missing_chunks_gives_the_rest, set_up),
        cmocka_unit_test_setup(garbage_between_chunks_costs_nothing, set_up),
        cmocka_unit_test_setup(chunk_cut_short_in_the_middle_of_the_file_costs_only_itself, set_up),
        cmocka_unit_test_setup(sealed_chunk_of_nonsense_is_a_gap_like_any_other, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
