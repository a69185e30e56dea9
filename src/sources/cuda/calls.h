/* Runtime and driver calls, from CUPTI's enter and exit callbacks, into the calling thread's ring. */
#pragma once

#include "cupti/library.h"

void call_enters(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *call);
void call_exits(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *call);
