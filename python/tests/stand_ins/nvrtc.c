// An NVRTC of version MAJOR.MINOR that knows the architectures in KNOWN, and makes empty code. Like
// pip's NVRTC 13.0, it asks the system's loader for BUILTINS, and does not look beside itself.

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

static const int known[] = {KNOWN};
static const char log_text[] = "failed to open " BUILTINS;

int nvrtcVersion(int* major, int* minor) {
    *major = MAJOR;
    *minor = MINOR;
    return 0;
}
int nvrtcGetNumSupportedArchs(int* count) {
    *count = sizeof known / sizeof *known;
    return 0;
}
int nvrtcGetSupportedArchs(int* architectures) {
    memcpy(architectures, known, sizeof known);
    return 0;
}
int nvrtcCreateProgram(void** program, const char* text, const char* name, int header_count,
                       const char** headers, const char** header_names) {
    return 0;
}
int nvrtcAddNameExpression(void* program, const char* name) {
    return 0;
}
int nvrtcCompileProgram(void* program, int option_count, const char** options) {
    return dlopen(BUILTINS, RTLD_LAZY) == NULL;
}
int nvrtcGetLoweredName(void* program, const char* name, const char** symbol) {
    *symbol = name;
    return 0;
}
int nvrtcGetCUBINSize(void* program, size_t* size) {
    *size = 0;
    return 0;
}
int nvrtcGetCUBIN(void* program, char* cubin) {
    return 0;
}
int nvrtcGetProgramLogSize(void* program, size_t* size) {
    *size = sizeof log_text;
    return 0;
}
int nvrtcGetProgramLog(void* program, char* log) {
    strcpy(log, log_text);
    return 0;
}
const char* nvrtcGetErrorString(int status) {
    return "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE";
}
int nvrtcDestroyProgram(void** program) {
    return 0;
}
