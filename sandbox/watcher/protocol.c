#include "sandbox/watcher/protocol.h"

static void state_layout(struct serial *serial, struct state_watch *state)
{
    serial_string(serial, &state->marker);
    serial_fd(serial, &state->run_folder);
    serial_length(serial, &state->items);
    vec_each (item, &state->items) {
        serial_string(serial, &item->host);
        serial_string(serial, &item->inside);
        serial_string(serial, &item->stamp_list);
        serial_value(serial, item->facts);
    }
}

void watcher_channel_layout(struct serial *serial, void *channel)
{
    serial_fd(serial, channel);
}

void watcher_layout(struct serial *serial, void *settings)
{
    struct watcher_setup *setup = settings;
    serial_fd(serial, &setup->repairs);
    serial_fd(serial, &setup->root);
    serial_fd(serial, &setup->mount_table);
    serial_string(serial, &setup->state_dir);
    serial_string(serial, &setup->git_job);
    state_layout(serial, &setup->state);
    serial_string(serial, &setup->pending);
    serial_string(serial, &setup->quiet_stamp);
    serial_strings(serial, &setup->git_pointers);
    serial_string(serial, &setup->shadows);
    serial_fd(serial, &setup->home);
    serial_strings(serial, &setup->home_copies);
    serial_string(serial, &setup->worktrees);
    serial_string(serial, &setup->worktrees_mark);
    serial_strings(serial, &setup->shared_state);
}
