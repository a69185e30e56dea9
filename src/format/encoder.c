#include "format/encoder.h"

#include <string.h>
#include <sys/mman.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include "base/hash.h"
#include "base/macros.h"
#include "format/columns.h"
#include "format/records.h"
#include "format/ring.h"

enum {
    /* At worst a field's column is 1.5 times its size in the ring, and text adds its bytes and a length. */
    ARENA_BYTES = 4 * RING_BYTES,
    MAX_STRINGS = RING_BYTES / sizeof(uint32_t),
    ZSTD_WORKSPACE_BYTES = 2 << 20,
    /* A stream this long gets a zstd block, and so an entropy table, of its own. */
    OWN_BLOCK_BYTES = 256,
};

struct column {
    uint8_t *head, *tail;
    uint64_t previous;
    uint64_t run;
    uint8_t *heads, *tails;
};

struct string {
    const uint8_t *bytes;
    size_t length;
};

/* Mapped whole; only the pages that chunks reach are ever touched. */
struct encoder {
    ZSTD_CCtx *zstd;
    struct column columns[RECORD_KIND_COUNT][RECORD_MAX_FIELDS];
    uint32_t counts[RECORD_KIND_COUNT];
    uint32_t string_count, slot_mask;
    uint32_t slots[2 * MAX_STRINGS];
    struct string strings[MAX_STRINGS + 1];
    _Alignas(64) uint8_t zstd_workspace[ZSTD_WORKSPACE_BYTES];
    uint8_t arena[ARENA_BYTES];
    struct chunk_header header;
    uint8_t packed[ZSTD_COMPRESSBOUND(ARENA_BYTES)];
};

struct encoder *encoder_create(void)
{
    struct encoder *encoder =
        mmap(NULL, sizeof *encoder, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (encoder == MAP_FAILED)
        return NULL;
    madvise(encoder, sizeof *encoder, MADV_NOHUGEPAGE);
    encoder->zstd = ZSTD_initStaticCCtx(encoder->zstd_workspace, sizeof encoder->zstd_workspace);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_windowLog, 18);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_checksumFlag, 1);
    return encoder;
}

void encoder_destroy(struct encoder *encoder)
{
    if (encoder)
        munmap(encoder, sizeof *encoder);
}

/* Also checks every size, since a dead process's spool may hold anything. */
static bool count_kinds(struct record_bytes bytes, uint32_t *counts)
{
    memset(counts, 0, RECORD_KIND_COUNT * sizeof *counts);
    for (int piece = 0; piece < 2; piece++) {
        for (size_t at = 0; at < bytes.size[piece];) {
            uint32_t tag;
            if (bytes.size[piece] - at < sizeof tag)
                return false;
            memcpy(&tag, bytes.data[piece] + at, sizeof tag);
            uint32_t kind = tag_kind(tag), size = tag_size(tag);
            if (kind >= RECORD_KIND_COUNT || size == 0 || size < record_layouts[kind].size ||
                size % RECORD_ALIGNMENT || size > bytes.size[piece] - at)
                return false;
            counts[kind]++;
            at += size;
        }
    }
    return true;
}

uint64_t encoded_events(const struct encoder *encoder)
{
    uint64_t events = 0;
    for (int kind = 1; kind < RECORD_KIND_COUNT; kind++)
        events += BOOKKEEPING_KINDS >> kind & 1 ? 0 : encoder->counts[kind];
    return events;
}

static uint8_t *carve(struct column *column, uint8_t *arena, size_t heads_room, size_t tails_room)
{
    *column = (struct column){
        .head = arena, .heads = arena, .tail = arena + heads_room, .tails = arena + heads_room};
    return arena + heads_room + tails_room;
}

/* Gives each column its worst case, so that the loop over the records needs no bounds checks. */
static void lay_out_columns(struct encoder *encoder, size_t input_size)
{
    uint8_t *arena = encoder->arena;
    size_t records = 0, texts = 0;
    for (int kind = 1; kind < RECORD_KIND_COUNT; kind++) {
        size_t count = encoder->counts[kind];
        records += count;
        for (size_t i = 0; count && i < record_layouts[kind].field_count; i++) {
            const struct field_layout *field = &record_layouts[kind].fields[i];
            arena = carve(&encoder->columns[kind][i], arena, 2 * count, (field->size == 8 ? 9 : 4) * count);
            texts += field->encoding == ENCODING_TEXT ? count : 0;
        }
    }
    struct column *shared = encoder->columns[0];
    arena = carve(&shared[COLUMN_KINDS], arena, records, 0);
    arena = carve(&shared[COLUMN_TIMES], arena, records, 9 * records);
    arena = carve(&shared[COLUMN_STRING_LENGTHS], arena, texts, 4 * texts);
    carve(&shared[COLUMN_STRING_BYTES], arena, input_size, 0);

    size_t slot_count = 2;
    while (slot_count < 2 * texts)
        slot_count *= 2;
    memset(encoder->slots, 0, slot_count * sizeof *encoder->slots);
    encoder->slot_mask = slot_count - 1;
    encoder->string_count = 0;
    encoder->header.records = records;
}

ALWAYS_INLINE void put_number(struct column *column, uint64_t value)
{
    if (LIKELY(value < 0x80)) {
        *column->head++ = value;
        return;
    }
    *column->head++ = value | 0x80;
    uint8_t *tail = column->tail;
    for (value >>= 7; value >= 0x80; value >>= 7)
        *tail++ = value | 0x80;
    *tail++ = value;
    column->tail = tail;
}

static void end_run(struct column *column)
{
    if (column->run) {
        put_number(column, column->previous);
        put_number(column, column->run);
        column->run = 0;
    }
}

/* Index 0 is the empty string. */
static uint32_t string_index(struct encoder *encoder, const uint8_t *bytes, size_t length)
{
    uint32_t at = hash_bytes(bytes, length) & encoder->slot_mask;
    for (; encoder->slots[at]; at = (at + 1) & encoder->slot_mask) {
        const struct string *known = &encoder->strings[encoder->slots[at]];
        if (known->length == length && memcmp(known->bytes, bytes, length) == 0)
            return encoder->slots[at];
    }
    struct column *characters = &encoder->columns[0][COLUMN_STRING_BYTES];
    put_number(&encoder->columns[0][COLUMN_STRING_LENGTHS], length);
    characters->head = mempcpy(characters->head, bytes, length);
    encoder->strings[++encoder->string_count] = (struct string){bytes, length};
    return encoder->slots[at] = encoder->string_count;
}

/* `text` is what is left of the bytes after the record's struct. */
ALWAYS_INLINE void put_field(struct encoder *encoder, struct column *column, enum encoding encoding,
                             uint64_t value, struct string *text)
{
    switch (encoding) {
    case ENCODING_PLAIN:
        put_number(column, value);
        break;
    case ENCODING_DELTA:
        put_number(column, zigzag(value - column->previous));
        column->previous = value;
        break;
    case ENCODING_RUN:
        if (UNLIKELY(value != column->previous)) {
            end_run(column);
            column->previous = value;
        }
        column->run++;
        break;
    case ENCODING_TEXT:
        value = MIN(value, text->length);
        put_number(column, value ? string_index(encoder, text->bytes, value) : 0);
        text->bytes += value;
        text->length -= value;
        break;
    }
}

#define PUT_FIELD(type, field, encoding) \
    put_field(encoder, column++, ENCODING_##encoding, record->field, &text);
#define PUT_RECORD(number, kind, FIELDS)                                             \
    case number: {                                                                   \
        const struct kind##_record *record = (const void *)any;                      \
        struct string text = {(const uint8_t *)(record + 1), size - sizeof *record}; \
        struct column *column = encoder->columns[number];                            \
        FIELDS(PUT_FIELD)(void) text, (void)column;                                  \
        break;                                                                       \
    }

static void split_into_columns(struct encoder *encoder, const uint8_t *data, size_t data_size)
{
    struct chunk_header *header = &encoder->header;
    /* Local copies stay in registers. */
    struct column kinds = encoder->columns[0][COLUMN_KINDS], times = encoder->columns[0][COLUMN_TIMES];
    uint64_t last_ticks = header->last_ticks;

    for (size_t at = 0, size; at < data_size; at += size) {
        const struct any_record *any = (const void *)(data + at);
        enum record_kind kind = tag_kind(any->tag);
        size = tag_size(any->tag);
        if (UNLIKELY(kind == RECORD_padding))
            continue;
        if (UNLIKELY(last_ticks == 0))
            header->first_ticks = last_ticks = any->time;
        uint64_t ticks = MAX(any->time, last_ticks);
        *kinds.head++ = kind;
        put_number(&times, ticks - last_ticks);
        last_ticks = ticks;
        switch (kind) {
            RECORD_KINDS(PUT_RECORD)
        default:
            break;
        }
    }
    encoder->columns[0][COLUMN_KINDS] = kinds;
    encoder->columns[0][COLUMN_TIMES] = times;
    header->last_ticks = last_ticks;
}

static bool compress(struct encoder *encoder, ZSTD_outBuffer *out, const void *bytes, size_t size)
{
    ZSTD_inBuffer nothing = {0}, in = {bytes, size, 0};
    if (size < OWN_BLOCK_BYTES)
        return !ZSTD_isError(ZSTD_compressStream2(encoder->zstd, out, &in, ZSTD_e_continue)) &&
               in.pos == size;
    return ZSTD_compressStream2(encoder->zstd, out, &nothing, ZSTD_e_flush) == 0 &&
           ZSTD_compressStream2(encoder->zstd, out, &in, ZSTD_e_flush) == 0;
}

static bool pack_columns(struct encoder *encoder)
{
    struct __attribute__((packed)) {
        uint32_t count;
        struct column_entry entries[RECORD_KIND_COUNT * RECORD_MAX_FIELDS];
    } directory;
    directory.count = 0;
    size_t raw_size = 0;
    for (int kind = 0; kind < RECORD_KIND_COUNT; kind++) {
        if (kind && !encoder->counts[kind])
            continue;
        encoder->header.kinds |= kind ? UINT64_C(1) << kind : 0;
        for (size_t field = 0; field < (kind ? record_layouts[kind].field_count : SHARED_COLUMN_COUNT);
             field++) {
            struct column *column = &encoder->columns[kind][field];
            end_run(column);
            struct column_entry entry = {kind, field, column->head - column->heads,
                                         column->tail - column->tails};
            if (entry.heads_size)
                directory.entries[directory.count++] = entry;
            raw_size += entry.heads_size + entry.tails_size;
        }
    }
    size_t directory_size = sizeof directory.count + directory.count * sizeof *directory.entries;
    encoder->header.raw_size = directory_size + raw_size;

    ZSTD_outBuffer out = {encoder->packed, sizeof encoder->packed, 0};
    ZSTD_CCtx_reset(encoder->zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(encoder->zstd, encoder->header.raw_size);
    bool packed = compress(encoder, &out, &directory, directory_size);
    for (size_t i = 0; packed && i < directory.count; i++) {
        struct column_entry entry = directory.entries[i];
        const struct column *column = &encoder->columns[entry.kind][entry.field];
        packed = compress(encoder, &out, column->heads, entry.heads_size) &&
                 compress(encoder, &out, column->tails, entry.tails_size);
    }
    packed = packed && ZSTD_endStream(encoder->zstd, &out) == 0;
    encoder->header.packed_size = out.pos;
    return packed;
}

const struct chunk_header *encode_chunk(struct encoder *encoder, const struct chunk_header *about,
                                        struct record_bytes bytes)
{
    struct chunk_header *header = &encoder->header;
    size_t input_size = bytes.size[0] + bytes.size[1];
    if (input_size > RING_BYTES || !count_kinds(bytes, encoder->counts))
        return NULL;

    *header = *about;
    header->kinds = header->first_ticks = header->last_ticks = 0;
    lay_out_columns(encoder, input_size);
    for (int piece = 0; piece < 2; piece++)
        split_into_columns(encoder, bytes.data[piece], bytes.size[piece]);
    if (header->last_ticks == 0)
        header->first_ticks = header->last_ticks = header->clocks.after.ticks;
    if (!pack_columns(encoder))
        return NULL;
    chunk_header_seal(header, encoder->packed);
    return header;
}
