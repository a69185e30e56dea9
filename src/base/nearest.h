/* Finds the valid word that a mistyped one most likely meant. */
#pragma once

#include <stddef.h>

struct nearest {
    const char *typed;
    const char *best; /* null until a word is offered */
    size_t distance;  /* single-letter edits from `typed` to `best`, ignoring case */
};

void nearest_offer(struct nearest *nearest, const char *word);
