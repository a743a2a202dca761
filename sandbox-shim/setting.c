#include "sandbox-shim/setting.h"

#include <fcntl.h>

#include "base/file.h"
#include "sandbox-shim/obstacle.h"

bool setting_write(const char *path, const char *text, struct error *error)
{
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CLOEXEC);
    return (fd >= 0 && fd_write_all(fd, span_view_string(text))) || obstacle_explain(error, "cannot write %s", path);
}
