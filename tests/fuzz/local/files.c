#include "tests/fuzz/local/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/keeper/guard/repository.h"
#include "gateway/keeper/workspace/shebang.h"
#include "tests/fuzz/fuzz.h"

#define NAME "file"

struct scratch {
    const char *folder, *file;
};

static struct scratch scratch_new(struct span content, struct arena *arena)
{
    char pattern[] = "/tmp/lychgate-fuzz-XXXXXX";
    REQUIRE(mkdtemp(pattern));
    struct scratch scratch = {arena_printf(arena, "%s", pattern).ptr, arena_printf(arena, "%s/" NAME, pattern).ptr};
    CLEANUP(fd_close) int fd = open(scratch.file, O_WRONLY | O_CREAT | O_CLOEXEC, 0700);
    REQUIRE(fd_write_all(fd, content));
    return scratch;
}

static void scratch_remove(struct scratch *scratch)
{
    REQUIRE(unlink(scratch->file) == 0 && rmdir(scratch->folder) == 0);
}

bool files_check_shebang(struct span content, struct arena *arena)
{
    CLEANUP(scratch_remove) struct scratch scratch = scratch_new(content, arena);
    const char *interpreter = NULL;
    bool is_script = span_starts_with(content, SPAN("#!"));
    REQUIRE(shebang_read(scratch.file, arena, &interpreter) ==
            (is_script || span_starts_with(content, SPAN("\177ELF"))));
    if (!interpreter)
        return false;
    struct span line = fuzz_take_line(&content);
    REQUIRE(is_script && interpreter[0] && !strpbrk(interpreter, " \t\r"));
    REQUIRE(span_contains(line, span_view_string(interpreter)));
    REQUIRE(interpreter[0] == '/' || span_contains(line, SPAN("/env")));
    return true;
}

bool files_check_pointer(struct span content, struct arena *arena)
{
    CLEANUP(scratch_remove) struct scratch scratch = scratch_new(content, arena);
    const char *pointer = repository_read_pointer(scratch.folder, NAME, "gitdir: ", arena);
    if (!pointer)
        return false;
    REQUIRE(span_drop_prefix(&content, SPAN("gitdir: ")) && span_starts_with(content, span_view_string(pointer)));
    const char *path = route_tidy("/a/b", pointer, arena), *folder = arena_printf(arena, "%s/", path).ptr;
    REQUIRE(path[0] == '/' && !strstr(folder, "/../") && !strstr(folder, "/./") && (!strstr(folder, "//") || !path[1]));
    REQUIRE(pointer[0] == '/' || strstr(pointer, "..") || route_is_within(path, "/a/b"));
    return true;
}
