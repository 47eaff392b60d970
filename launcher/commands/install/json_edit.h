#include "policy/base/json_edit.h"
