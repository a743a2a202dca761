#include "rules/spelling.h"

enum { COMPARED_BYTES = 32 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Levenshtein's, without regard to case, and with a swap of neighbours as one edit. */
static size_t edit_distance(struct span a, struct span b)
{
    size_t edits[COMPARED_BYTES + 1][COMPARED_BYTES + 1];
    for (size_t i = 0; i <= a.len; i++)
        for (size_t j = 0; j <= b.len; j++) {
            edits[i][j] = i + j;
            if (!i || !j)
                continue;
            bool differs = ascii_lower(a.ptr[i - 1]) != ascii_lower(b.ptr[j - 1]);
            edits[i][j] = least(edits[i - 1][j - 1] + differs, least(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a.ptr[i - 1] == b.ptr[j - 2] && a.ptr[i - 2] == b.ptr[j - 1])
                edits[i][j] = least(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    return edits[a.len][b.len];
}

void spelling_offer(struct spelling *spelling, const char *known)
{
    size_t distance =
        edit_distance(span_first(spelling->word, COMPARED_BYTES), span_first(span_view_string(known), COMPARED_BYTES));
    if (!spelling->nearest || distance < spelling->distance) {
        spelling->nearest = known;
        spelling->distance = distance;
    }
}

bool spelling_is_close(const struct spelling *spelling)
{
    return spelling->nearest && 3 * spelling->distance <= spelling->word.len;
}
