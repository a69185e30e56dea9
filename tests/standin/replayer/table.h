/* A tab-separated file with a header line, plain or compressed with zstd. Bad input ends the program. */
#ifndef REPLAYER_TABLE_H
#define REPLAYER_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TABLE_MAX_COLUMNS = 32,
};

struct table {
    const char *path;
    size_t line;
    char *text, *rest; /* Cells point into `text`, which lives as long as the program. */
    size_t column_count;
    char *columns[TABLE_MAX_COLUMNS], *cells[TABLE_MAX_COLUMNS];
};

_Noreturn void input_error(const char *path, size_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* `required` ends with a null pointer. */
void table_open(struct table *table, const char *path, const char *const *required);
bool table_next_row(struct table *table);
/* Empty if there is no such column. */
const char *table_text(const struct table *table, const char *column);
/* Decimal, or hexadecimal after 0x. An empty cell is 0. */
uint64_t table_number(const struct table *table, const char *column, uint64_t largest);
void table_require(const struct table *table, const char *column);

#endif
