#pragma once

#define FLEETGATE_VERSION "0.1.0"
