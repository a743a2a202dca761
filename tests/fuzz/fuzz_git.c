/* A push's pkt-lines, and the files that a task may leave in a repository: its config and its index. */
#include "base/encoding.h"
#include "gateway/keeper/guard/git_config.h"
#include "gateway/keeper/guard/git_index.h"
#include "tests/fuzz/trial.h"

#define ID "1111111111111111111111111111111111111111"
#define UPDATE ID " " ID " refs/heads/"
#define ENTRY                                                                                                          \
    "times and inode go here.\0\0\x81\xa4"                                                                             \
    "owner & size"                                                                                                     \
    "a hash of twenty ..."
/* Two bits, as a marker and one literal word. */
#define BITMAP(byte) "\0\0\0\2\0\0\0\2\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0" byte "\0\0\0\0"

/* An index is known by its signature, and a config by a first "[" or "#". */
const struct seed fuzz_seeds[] = {
    {"a_push", ACCEPTED("0034shallow " ID "0069" UPDATE "agent/x\n0000PACK")},
    {"a_push_with_options", ACCEPTED("0083" UPDATE "agent/x\0report-status push-options0000000bci.skip0000")},
    {"a_push_to_main", REFUSED("0081" UPDATE "main\0report-status side-band-64k0000")},
    {"a_config", ACCEPTED("[remote \"a\\\"b\"]\r\n url = \"https://me:pw@h.test/a\" ; b\n[http] extraHeader = a\\\nb\n"
                          "[core]\nbare\n editor = a \\t b # ssh://me:pw@h\n")},
    {"an_index", ACCEPTED("DIRC\0\0\0\3\0\0\0\1" ENTRY "\x40\x03\x40\0a/b\0\0\0\0\0link\0\0\0\x14"
                          "a hash of twenty ...")},
    {"a_split_index", ACCEPTED("DIRC\0\0\0\4\0\0\0\2" ENTRY "\0\0\0\0" ENTRY "\0\1\0c\0link\0\0\0\x4c"
                               "a hash of twenty ..." BITMAP("\2") BITMAP("\1"))},
    {"an_index_of_version_4", ACCEPTED("DIRC\0\0\0\4\0\0\0\2" ENTRY "\0\3\0a/b\0" ENTRY "\0\3\1c\0")},
};
const size_t fuzz_seed_count = COUNT(fuzz_seeds);

/* Reads the commands as loosely as any server might. */
static void require_only_agent_refs(struct span body)
{
    for (;;) {
        size_t size = 0;
        REQUIRE(body.len >= 4);
        for (size_t i = 0; i < 4; i++)
            size = 16 * size + (size_t)hex_digit_value(body.ptr[i]);
        if (size == 0)
            return;
        struct span line = span_skip(span_first(body, size), 4), old, new, ref;
        body = span_skip(body, size);
        span_split(span_first(line, span_find_byte(line, '\0')), ' ', &old, &line);
        if (span_equal(old, SPAN("shallow")))
            continue;
        REQUIRE(span_split(line, ' ', &new, &ref) &&
                !span_starts_with(SPAN("0000000000000000000000000000000000000000"), new));
        REQUIRE(span_starts_with(ref, SPAN("refs/heads/agent")) && !span_contains(ref, SPAN("..")));
    }
}

static bool check_push(struct span body, unsigned chance)
{
    const char *request = "POST h.test/r.git/git-receive-pack", *type = "application/x-git-receive-pack-request";
    bool passes = trial_passes(request, type, pieces_whole(body));
    REQUIRE(passes == trial_passes(request, type, pieces_cut(body, chance)));
    if (passes)
        require_only_agent_refs(body);
    return passes;
}

static void require_round_trip(struct git_config *setting)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *value = buffer_view_string(&setting->value), *subsection = buffer_view_string(&setting->subsection);
    git_config_append_setting(&text, "a", subsection, "b", value);
    CLEANUP(git_config_free) struct git_config again = {.rest = buffer_view(&text)};
    REQUIRE(git_config_next(&again) && git_config_is(&again, "a", "b") && !again.rest.len);
    REQUIRE_SAME(buffer_view(&again.value), span_view_string(value));
}

static bool check_config(struct span text)
{
    CLEANUP(buffer_free) struct buffer masked = {0};
    git_config_append_masked(&masked, text);
    CLEANUP(git_config_free) struct git_config config = {.rest = text}, shown = {.rest = buffer_view(&masked)};
    size_t count = 0;
    for (; git_config_next(&config); count++)
        require_round_trip(&config);
    while (git_config_next(&shown))
        REQUIRE(!git_config_is(&shown, "http", "extraheader"));
    return count > 0;
}

static bool check_index(struct span bytes, size_t hash_bytes)
{
    CLEANUP(git_index_free) struct git_index index = git_index_new(bytes, hash_bytes);
    while (git_index_next(&index))
        REQUIRE(index.hash.len == hash_bytes && buffer_size(&index.path) < bytes.len &&
                !span_has_byte(buffer_view(&index.path), '\0'));
    bool is_whole = !index.cursor.failed;
    REQUIRE(git_index_find_shared(&index).len <= hash_bytes);
    CLEANUP(git_index_free) struct git_index shared = git_index_new(bytes, hash_bytes);
    CLEANUP(git_index_free) struct git_index amendments = git_index_new(bytes, hash_bytes);
    while (git_index_next_shared(&shared, &index, &amendments))
        REQUIRE(shared.hash.len == hash_bytes);
    return is_whole;
}

bool fuzz_one(struct span input, unsigned chance)
{
    if (span_starts_with(input, SPAN("DIRC"))) {
        check_index(input, GIT_SHA256_BYTES);
        return check_index(input, GIT_SHA1_BYTES);
    }
    bool is_config = span_starts_with(input, SPAN("[")) || span_starts_with(input, SPAN("#"));
    return is_config ? check_config(input) : check_push(input, chance);
}
