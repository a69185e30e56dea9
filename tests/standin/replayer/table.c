#include "table.h"

#include "gpu/sim.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

struct bytes {
    char *data;
    size_t size, capacity;
};

void input_error(const char *path, size_t line, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    if (line)
        fprintf(stderr, "replay: %s:%zu: %s\n", path, line, message);
    else
        fprintf(stderr, "replay: %s: %s\n", path, message);
    _Exit(EXIT_FAILURE);
}

static size_t make_room(struct bytes *bytes)
{
    bytes->data = sim_grow(bytes->data, bytes->size, &bytes->capacity, 1);
    return bytes->capacity - bytes->size;
}

static struct bytes read_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        input_error(path, 0, "%s", strerror(errno));
    struct bytes bytes = {0};
    while (!feof(file)) {
        size_t room = make_room(&bytes);
        bytes.size += fread(bytes.data + bytes.size, 1, room, file);
        if (ferror(file))
            input_error(path, 0, "%s", strerror(errno));
    }
    fclose(file);
    return bytes;
}

static bool is_compressed(const struct bytes *bytes)
{
    static const unsigned char magic[] = {0x28, 0xb5, 0x2f, 0xfd};
    return bytes->size >= sizeof(magic) && memcmp(bytes->data, magic, sizeof(magic)) == 0;
}

static void decompress(const char *path, struct bytes *bytes)
{
    ZSTD_DCtx *decoder = ZSTD_createDCtx();
    ZSTD_inBuffer in = {bytes->data, bytes->size, 0};
    struct bytes plain = {0};
    for (size_t status = 1; status != 0 || in.pos < in.size;) {
        make_room(&plain);
        ZSTD_outBuffer out = {plain.data, plain.capacity, plain.size};
        status = ZSTD_decompressStream(decoder, &out, &in);
        if (ZSTD_isError(status))
            input_error(path, 0, "cannot decompress: %s", ZSTD_getErrorName(status));
        if (status != 0 && in.pos == in.size && out.pos < out.size)
            input_error(path, 0, "cannot decompress: the file is cut short");
        plain.size = out.pos;
    }
    ZSTD_freeDCtx(decoder);
    free(bytes->data);
    *bytes = plain;
}

/* Returns the number of cells in the next line that is not empty, or 0 at the end. */
static size_t split_line(struct table *table, char **cells)
{
    char *line;
    do {
        line = strsep(&table->rest, "\n");
        if (!line)
            return 0;
        table->line++;
        line[strcspn(line, "\r")] = '\0';
    } while (!*line);

    size_t count = 0;
    while (line) {
        if (count == TABLE_MAX_COLUMNS)
            input_error(table->path, table->line, "more than %d columns", TABLE_MAX_COLUMNS);
        cells[count++] = strsep(&line, "\t");
    }
    return count;
}

static int find_column(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i], name) == 0)
            return (int)i;
    return -1;
}

void table_open(struct table *table, const char *path, const char *const *required)
{
    struct bytes bytes = read_file(path);
    if (is_compressed(&bytes))
        decompress(path, &bytes);
    make_room(&bytes);
    bytes.data[bytes.size] = '\0';
    if (strlen(bytes.data) != bytes.size)
        input_error(path, 0, "not a text file");

    *table = (struct table){.path = path, .text = bytes.data, .rest = bytes.data};
    table->column_count = split_line(table, table->columns);
    for (; *required; required++)
        if (find_column(table, *required) < 0)
            input_error(path, table->line, "the header has no column '%s'", *required);
}

bool table_next_row(struct table *table)
{
    size_t count = split_line(table, table->cells);
    if (count && count != table->column_count)
        input_error(table->path, table->line, "%zu cells, but the header has %zu", count,
                    table->column_count);
    return count > 0;
}

const char *table_text(const struct table *table, const char *column)
{
    int index = find_column(table, column);
    return index < 0 ? "" : table->cells[index];
}

uint64_t table_number(const struct table *table, const char *column, uint64_t largest)
{
    const char *text = table_text(table, column);
    if (!*text)
        return 0;
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value > largest)
        input_error(table->path, table->line, "%s '%s' is not a number from 0 to %" PRIu64, column, text,
                    largest);
    return value;
}

void table_require(const struct table *table, const char *column)
{
    if (!*table_text(table, column))
        input_error(table->path, table->line, "%s is empty", column);
}
