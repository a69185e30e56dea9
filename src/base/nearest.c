#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

#include "base/macros.h"

enum {
    LETTERS_COMPARED = 127
};

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LETTERS_COMPARED), b_length = strnlen(b, LETTERS_COMPARED);
    size_t row[LETTERS_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

void nearest_offer(struct nearest *nearest, const char *word)
{
    size_t distance = edit_distance(nearest->typed, word);
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = word;
        nearest->distance = distance;
    }
}
