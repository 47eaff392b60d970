/* The warden's job "kept": copies work out of a run's fresh home, which is the passed descriptor.
 * Input: {"paths", relative to the home; "folder", to copy into; "git_folders"}. It answers with
 * the lines to say. */
#pragma once

#include "sandbox/warden/jobs.h"

warden_handler kept_job;
