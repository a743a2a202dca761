#include "rules/input.h"

void policy_input_add_to_parcel(const struct policy_input *input, struct parcel *parcel)
{
    parcel_add_string(parcel, input->path);
    parcel_add_bytes(parcel, input->text);
    parcel_add_number(parcel, input->setting_count);
    for (size_t i = 0; i < input->setting_count; i++) {
        parcel_add_string(parcel, input->settings[i].flag);
        parcel_add_string(parcel, input->settings[i].value);
    }
}

struct policy_input policy_input_from_parcel(struct parcel *parcel, struct arena *arena)
{
    struct policy_input input = {.path = parcel_string(parcel)};
    input.text = parcel_bytes(parcel);
    for (size_t left = parcel_count(parcel); left; left--) {
        struct policy_setting *setting = ARENA_PUSH(arena, input.settings, input.setting_count);
        setting->flag = parcel_string(parcel);
        setting->value = parcel_string(parcel);
    }
    return input;
}
