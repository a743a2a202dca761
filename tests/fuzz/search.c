/* Joins a target to libFuzzer, and puts its seeds into the corpus, which is the last argument. */
#include <fcntl.h>
#include <zlib.h>

#include "base/file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    CLEANUP(fd_close) int corpus = open((*arguments)[*count - 1], O_DIRECTORY | O_CLOEXEC);
    for (const struct seed *seed = fuzz_seeds; corpus >= 0 && seed < fuzz_seeds + fuzz_seed_count; seed++) {
        CLEANUP(fd_close) int file = openat(corpus, seed->behaviour, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
        REQUIRE(fd_write_all(file, seed->input));
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((struct span){(const char *)data, size}, (unsigned)crc32_z(0, data, size));
    return 0;
}
