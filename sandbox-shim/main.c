/* lychgate-shim: builds one sandbox for the keeper and stays inside as pid 1, or only wires a network. */
#include <sys/stat.h>
#include <unistd.h>

#include "sandbox-shim/launch.h"
#include "sandbox-shim/network/attachment.h"
#include "sandbox-shim/trial.h"

static bool has_channel(void)
{
    struct stat status;
    return fstat(SANDBOX_CHANNEL_FD, &status) == 0 && S_ISSOCK(status.st_mode);
}

static bool run(struct error *error)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(parcel_free) struct parcel parcel = {0};
    /* The keeper is still working out its orders. */
    struct survey survey = survey_take(&arena);
    struct sandbox_spec spec;
    bool is_received = parcel_receive(SANDBOX_CHANNEL_FD, SANDBOX_ORDER_MAX_BYTES, &parcel) == PARCEL_READY;
    if (is_received && parcel.type == SANDBOX_TRY)
        return trial_run(parcel_number_up_to(&parcel, FEATURE_COUNT - 1), error);
    struct attachment_spec attachment;
    if (is_received && parcel.type == SANDBOX_ATTACH && attachment_spec_unpack(&parcel, &arena, &attachment))
        launch_exit(attachment_run(&attachment, error), error);
    if (!is_received || !sandbox_spec_unpack(&parcel, &arena, &spec))
        return error_set(error, "install lychgate and lychgate-shim from the same build",
                         "lychgate-shim cannot read its orders");
    return launch_sandbox(&spec, &survey, &arena, error);
}

int main(void)
{
    struct error error;
    if (!has_channel()) {
        error_set(&error, "use `lychgate run`", "lychgate-shim is not meant to be started by hand");
        error_report(&error);
        return EXIT_LYCHGATE_FAILED;
    }
    closefrom(SANDBOX_CHANNEL_FD + 1);
    if (run(&error))
        return 0;
    parcel_send_error(SANDBOX_CHANNEL_FD, SANDBOX_FAILED, &error);
    return EXIT_LYCHGATE_FAILED;
}
