/* A growable array. Zeroed, it is empty. */
#pragma once

#include <string.h>

#include "base/memory.h"

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define VEC_RESERVE(vec, wanted)                                                              \
    do {                                                                                      \
        if (UNLIKELY((wanted) > (vec)->capacity)) {                                           \
            (vec)->capacity = MAX((size_t)(wanted), 2 * (vec)->capacity);                     \
            (vec)->items = must_realloc((vec)->items, (vec)->capacity, sizeof *(vec)->items); \
        }                                                                                     \
    } while (0)

#define VEC_PUSH(vec, ...)                          \
    do {                                            \
        VEC_RESERVE(vec, (vec)->count + 1);         \
        (vec)->items[(vec)->count] = (__VA_ARGS__); \
        (vec)->count++;                             \
    } while (0)

/* The address of item `index`, after growing the array with zeroed items until it has one. */
#define VEC_AT(vec, index)                                                                           \
    __extension__({                                                                                  \
        size_t at_ = (index);                                                                        \
        if (UNLIKELY(at_ >= (vec)->count)) {                                                         \
            VEC_RESERVE(vec, at_ + 1);                                                               \
            memset((vec)->items + (vec)->count, 0, (at_ + 1 - (vec)->count) * sizeof *(vec)->items); \
            (vec)->count = at_ + 1;                                                                  \
        }                                                                                            \
        &(vec)->items[at_];                                                                          \
    })

#define VEC_LAST(vec) ((vec)->items[(vec)->count - 1])

/* Declares `item`, a pointer to each in turn. `vec` is evaluated at every step. */
#define VEC_EACH(item, vec) \
    for (__typeof__((vec)->items[0]) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define VEC_SORT(vec, compare)                                                \
    do {                                                                      \
        if ((vec)->count > 1)                                                 \
            qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare); \
    } while (0)

#define VEC_FREE(vec)                       \
    do {                                    \
        free((vec)->items);                 \
        (vec)->items = NULL;                \
        (vec)->count = (vec)->capacity = 0; \
    } while (0)
