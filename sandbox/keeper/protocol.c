#include "sandbox/keeper/protocol.h"

#include "sandbox/keeper/filter.h"

static void pass_hosts(struct serial *serial, struct diverted_hosts *hosts)
{
    serial_length(serial, hosts);
    vec_each (diverted, hosts) {
        serial_string(serial, &diverted->host);
        serial_value(serial, diverted->guarded);
        serial_string(serial, &diverted->why);
    }
}

void keeper_layout(struct serial *serial, void *settings)
{
    struct keeper_setup *setup = settings;
    serial_fd(serial, &setup->supervisor);
    serial_fd(serial, &setup->broker);
    pass_hosts(serial, &setup->plan.hosts);
    serial_length(serial, &setup->plan.credentials);
    vec_each (credential, &setup->plan.credentials) {
        serial_string(serial, &credential->name);
        serial_string(serial, &credential->stand_in);
        serial_string(serial, &credential->value);
        serial_strings(serial, &credential->hosts);
        serial_string(serial, &credential->why);
    }
    serial_string(serial, &setup->plan.trusted);
    filters_layout(serial, &setup->plan.filters);
}

void divert_layout(struct serial *serial, struct divert_setup *setup)
{
    pass_hosts(serial, &setup->hosts);
    if (setup->hosts.count)
        serial_fd(serial, &setup->channel);
}
