#include "launcher/stages/state/stage.h"

const struct stage stage_state = {0};
