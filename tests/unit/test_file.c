/* Replacing a file as a whole. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/unit/unit.h"

static const struct row {
    const char *behaviour;
    enum file_manner manner;
    mode_t mode;
} rows[] = {
    {"a_private_file_is_closed_to_others", FILE_PRIVATE, 0600},
    {"an_ordinary_file_obeys_the_umask", FILE_ORDINARY, 0640},
    {"a_public_file_ignores_the_umask", FILE_PUBLIC, 0644},
    {"a_precious_file_keeps_its_mode", FILE_PRECIOUS, 0440},
};

static void check_row(void **state)
{
    const struct row *row = *state;
    char place[] = "/tmp/lychgate-test-XXXXXX";
    umask(027);
    CLEANUP(fd_close) int folder = open(mkdtemp(place), O_PATH | O_CLOEXEC);
    assert_int_equal(mkdirat(folder, "inner", 0700), 0);
    assert_int_equal(mknodat(folder, "old", S_IFREG | 0440, 0), 0);
    assert_int_equal(linkat(folder, "old", folder, "inner/file", 0), 0);

    assert_true(file_replace(folder, "inner/file", SPAN("new"), row->manner));
    struct stat old, new;
    assert_int_equal(fstatat(folder, "old", &old, 0) | fstatat(folder, "inner/file", &new, 0), 0);
    assert_int_equal(old.st_size, 0);
    assert_int_equal(new.st_size, 3);
    assert_int_equal(new.st_mode &ALLPERMS, row->mode);
    assert_false(file_replace(folder, "inner", SPAN("new"), row->manner));
    assert_int_equal(errno, EISDIR);

    /* A draft that was left would keep its folder from being removed. */
    assert_int_equal(unlinkat(folder, "old", 0) | unlinkat(folder, "inner/file", 0), 0);
    assert_int_equal(unlinkat(folder, "inner", AT_REMOVEDIR), 0);
    assert_int_equal(rmdir(place), 0);
}

int main(void)
{
    return RUN_ROWS(rows, check_row);
}
