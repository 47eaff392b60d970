#pragma once

#include "launcher/relay.h"
