/* The audit writer and the follower, on a file in memory. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "gateway/audit/digest.h"
#include "gateway/audit/follower.h"
#include "gateway/audit/writer.h"

static void write_record(struct audit_writer *writer, const char *event)
{
    audit_begin(writer, event);
    audit_end(writer);
    assert_true(audit_flush(writer, &(struct error){0}));
}

static void assert_next(struct audit_follower *follower, const char *fragment)
{
    struct span record;
    assert_true(audit_follower_next(follower, &record));
    assert_true(span_starts_with(record, SPAN("{\"v\":1,\"task\":\"t\",\"seq\":")));
    assert_true(span_contains(record, span_view_string(fragment)));
}

static void digest_is_sha_256(UNUSED void **state)
{
    char hash[CHAIN_HASH_BYTES];
    audit_digest(SPAN("abc"), hash);
    CLEANUP(buffer_free) struct buffer digits = {0};
    hex_encode(&digits, (struct span){hash, sizeof hash});
    assert_span_equal(buffer_view(&digits), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

static void nested_values_get_their_commas(UNUSED void **state)
{
    CLEANUP(buffer_free) struct buffer out = {0};
    emit_object(&out, NULL);
    emit_strings(&out, "a", (const char *[]){"[", "{\n"}, 2);
    emit_object(&out, "b");
    emit_pair(&out, SPAN("\""), SPAN(""));
    emit_object_end(&out);
    emit_string(&out, "c", NULL);
    emit_bool(&out, "d", true);
    emit_object_end(&out);
    assert_span_equal(buffer_view(&out), "{\"a\":[\"[\",\"{\\n\"],\"b\":{\"\\\"\":\"\"},\"c\":null,\"d\":true}");
}

static void nothing_is_written_before_the_flush(UNUSED void **state)
{
    CLEANUP(fd_close) int fd = memfd_create("log", 0);
    CLEANUP(audit_writer_free) struct audit_writer *writer = audit_writer_new(fd, "t", &(struct chain){.seq = 7});
    for (uint64_t seq = 7; seq < 10; seq++) {
        audit_begin(writer, "dns");
        assert_int_equal(audit_end(writer), seq);
    }
    assert_int_equal(lseek(fd, 0, SEEK_END), 0);
    assert_true(audit_flush(writer, &(struct error){0}));
    assert_true(lseek(fd, 0, SEEK_END) > 0);
}

static void a_failed_flush_is_final(UNUSED void **state)
{
    CLEANUP(fd_close) int fd = open("/dev/full", O_WRONLY);
    CLEANUP(fd_close) int roomy = memfd_create("log", 0);
    CLEANUP(audit_writer_free) struct audit_writer *writer = audit_writer_new(fd, "t", &(struct chain){0});
    struct error error;
    audit_begin(writer, "dns");
    audit_end(writer);
    assert_false(audit_flush(writer, &error));
    dup2(roomy, fd);
    assert_false(audit_flush(writer, &error));
    assert_non_null(strstr(error.cause, "No space left"));
}

static void the_follower_skips_a_namesake_and_torn_lines(UNUSED void **state)
{
    CLEANUP(fd_close) int fd = memfd_create("log", 0);
    CLEANUP(audit_writer_free) struct audit_writer *ours = audit_writer_new(fd, "t", &(struct chain){0});
    CLEANUP(audit_writer_free) struct audit_writer *namesake = audit_writer_new(fd, "t", &(struct chain){0});
    write_record(ours, "start");
    CLEANUP(audit_follower_free) struct audit_follower follower = audit_follower_new(fd, "t", audit_writer_chain(ours));
    write_record(namesake, "other");
    write_record(namesake, "other");
    write_record(ours, "first");
    assert_true(fd_write_all(fd, SPAN("{\"v\":1,\"task\":\"t\",\"seq\":2,\"ti")));
    write_record(ours, "second");
    assert_true(fd_write_all(fd, SPAN("{\"v\":1,\"task\":\"t\",\"seq\":3,\"ti")));

    lseek(fd, 0, SEEK_SET);
    assert_next(&follower, "first");
    assert_next(&follower, "second");
    assert_false(audit_follower_next(&follower, &(struct span){0}));
    assert_memory_equal(&follower.chain, audit_writer_chain(ours), sizeof follower.chain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(digest_is_sha_256),
        cmocka_unit_test(nested_values_get_their_commas),
        cmocka_unit_test(nothing_is_written_before_the_flush),
        cmocka_unit_test(a_failed_flush_is_final),
        cmocka_unit_test(the_follower_skips_a_namesake_and_torn_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
