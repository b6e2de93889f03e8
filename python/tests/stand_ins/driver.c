// As much of a CUDA driver as describing its GPUs takes. MAJOR is the CUDA version that it
// supports, and GPUS lists their compute capabilities, with 90 for 9.0.

#include <stddef.h>
#include <stdio.h>

static const int gpus[] = {GPUS};
enum { COMPUTE_CAPABILITY_MAJOR = 75 };

int cuInit(unsigned flags) {
    return 0;
}
int cuDriverGetVersion(int* version) {
    *version = 1000 * MAJOR;
    return 0;
}
int cuDeviceGetCount(int* count) {
    *count = sizeof gpus / sizeof *gpus;
    return 0;
}
int cuDeviceGet(int* device, int ordinal) {
    *device = ordinal;
    return 0;
}
int cuDeviceGetName(char* name, int size, int device) {
    snprintf(name, size, "stand-in");
    return 0;
}
int cuDeviceTotalMem_v2(size_t* bytes, int device) {
    *bytes = 1 << 30;
    return 0;
}
int cuDeviceGetAttribute(int* value, int attribute, int device) {
    *value = attribute == COMPUTE_CAPABILITY_MAJOR ? gpus[device] / 10 : gpus[device] % 10;
    return 0;
}
