#include "rules/pattern.h"

/* Only the last star is ever given more text, which is enough, and takes no recursion. */
static bool match_text(struct span pattern, struct span text, bool ignores_case)
{
    size_t at = 0, star = SPAN_NOT_FOUND, retry = 0;
    for (size_t i = 0; i < text.len;) {
        if (at < pattern.len && pattern.ptr[at] == '*') {
            star = ++at;
            retry = i;
            if (at == pattern.len)
                return true;
        } else if (at < pattern.len && (ignores_case ? ascii_lower(pattern.ptr[at]) == ascii_lower(text.ptr[i])
                                                     : pattern.ptr[at] == text.ptr[i])) {
            at++;
            i++;
        } else if (star != SPAN_NOT_FOUND) {
            at = star;
            i = ++retry;
        } else {
            return false;
        }
    }
    while (at < pattern.len && pattern.ptr[at] == '*')
        at++;
    return at == pattern.len;
}

static bool match_segments(struct span pattern, struct span text, bool ignores_case)
{
    struct span wanted, segment;
    while (span_next(&pattern, '/', &wanted)) {
        if (span_equal(wanted, SPAN("**"))) {
            while (!match_segments(pattern, text, ignores_case))
                if (!span_next(&text, '/', &segment))
                    return false;
            return true;
        }
        if (!span_next(&text, '/', &segment) || !match_text(wanted, segment, ignores_case))
            return false;
    }
    return text.len == 0;
}

static bool match_list(const struct patterns *patterns, struct span text, bool (*match)(struct span, struct span, bool))
{
    bool is_listed = false, has_only_exceptions = patterns->count > 0;
    for (size_t i = 0; i < patterns->count; i++) {
        struct span pattern = patterns->items[i];
        if (!span_drop_prefix(&pattern, SPAN("!"))) {
            has_only_exceptions = false;
            is_listed = is_listed || match(pattern, text, false);
        } else if (match(pattern, span_trim(text), true)) {
            return false;
        }
    }
    /* A server in C would see only what comes before a NUL. */
    return (is_listed || has_only_exceptions) && !span_has_byte(text, '\0');
}

bool patterns_match(const struct patterns *patterns, struct span text)
{
    return match_list(patterns, text, match_text);
}

bool patterns_match_segments(const struct patterns *patterns, struct span text)
{
    return match_list(patterns, text, match_segments);
}

/* Gives the next letter or digit in lower case, or 0 at the end. */
static char take_significant(struct span *name)
{
    /* The letters beyond ASCII that Unicode's case mappings turn into ASCII. */
    static const struct {
        struct span letter;
        char folded;
    } folds[] = {
        {SPAN_INIT("\u017f"), 's'}, {SPAN_INIT("\u212a"), 'k'}, {SPAN_INIT("\u0130"), 'i'}, {SPAN_INIT("\u0131"), 'i'}};
    while (name->len && name->ptr[0]) {
        char byte = name->ptr[0];
        for (size_t i = 0; (byte & 0x80) && i < COUNT(folds); i++)
            if (span_drop_prefix(name, folds[i].letter))
                return folds[i].folded;
        *name = span_skip(*name, 1);
        if (ascii_is_letter(byte) || ascii_is_digit(byte))
            return ascii_lower(byte);
    }
    return 0;
}

bool pattern_names_alike(struct span a, struct span b)
{
    if (span_equal(a, b))
        return true;
    for (bool has_letters = false;; has_letters = true) {
        char next = take_significant(&a);
        if (next != take_significant(&b))
            return false;
        if (!next)
            return has_letters;
    }
}
