/* Stands in for libnvidia-ml.so.1, so that the real pynvml can be tested without a GPU.
 *
 * NVML_STAND_IN names a file that is read at each nvmlInit whose text has changed:
 *     MODEL COUNT INSTANCES FAULT
 * MODEL is h100 or t4. INSTANCES is `off`, or how many 1g.10gb instances each GPU starts with.
 * FAULT is none, no-driver, no-permission, lost, pending, busy or confined.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OK = 0, UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NO_PERMISSION = 4,
    NOT_FOUND = 6, DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15, IN_USE = 19, NO_RESOURCES = 23,
};
enum { MOST_GPUS = 8, SLICES = 7, PROFILES = 10 };

typedef struct { unsigned id, slices, most; unsigned long long mib; } Profile;
typedef struct { const Profile *profile; int has_compute; } Instance;
typedef struct { unsigned mode, pending; Instance instances[SLICES]; } Gpu;

/* By NVML's index. 7 is the variant of 0 with media engines. */
static const Profile profiles[PROFILES] = {
    [0] = {19, 1, 7, 9984}, [1] = {14, 2, 3, 20096}, [2] = {9, 3, 2, 40448},
    [3] = {5, 4, 1, 40448}, [4] = {0, 7, 1, 80896},  [7] = {20, 1, 1, 9984},
    [9] = {15, 1, 4, 20096},
};
static Gpu gpus[MOST_GPUS];
static char loaded[128], model[16], fault[16];
static unsigned count;
static int sessions;

static int has(const char *name) { return !strcmp(fault, name); }
static int has_mig(void) { return !strcmp(model, "h100"); }

static void load(void) {
    char line[sizeof loaded] = "", instances[16] = "off";
    FILE *file = fopen(getenv("NVML_STAND_IN"), "r");
    if (!file || !fgets(line, sizeof line, file)) abort();
    fclose(file);
    if (!strcmp(line, loaded)) return;
    strcpy(loaded, line);
    if (sscanf(line, "%15s %u %15s %15s", model, &count, instances, fault) != 4) abort();
    memset(gpus, 0, sizeof gpus);
    for (unsigned g = 0; g < count && strcmp(instances, "off"); g++) {
        gpus[g].mode = gpus[g].pending = 1;
        for (int i = 0; i < atoi(instances); i++) gpus[g].instances[i] = (Instance){profiles, 1};
    }
}

int nvmlInitWithFlags(unsigned flags) {
    load();
    if (has("no-driver")) return DRIVER_NOT_LOADED;
    if (has("no-permission")) return NO_PERMISSION;
    __atomic_add_fetch(&sessions, 1, __ATOMIC_SEQ_CST);
    return OK;
}

int nvmlShutdown(void) {
    return __atomic_sub_fetch(&sessions, 1, __ATOMIC_SEQ_CST) < 0 ? UNINITIALIZED : OK;
}

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
    snprintf(version, size, "580.95.05");
    return OK;
}

int nvmlDeviceGetCount_v2(unsigned *out) {
    if (!sessions) return UNINITIALIZED;
    *out = count;
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu **gpu) {
    if (index >= count) return INVALID_ARGUMENT;
    if (has("lost") && index == count - 1) return GPU_IS_LOST;
    *gpu = &gpus[index];
    return OK;
}

int nvmlDeviceGetName(Gpu *gpu, char *name, unsigned size) {
    snprintf(name, size, "%s", has_mig() ? "NVIDIA H100 80GB HBM3" : "Tesla T4");
    return OK;
}

int nvmlDeviceGetMemoryInfo(Gpu *gpu, unsigned long long *memory) {
    if (has("confined") && gpu->mode) return NO_PERMISSION;
    memory[0] = memory[1] = (has_mig() ? 81559ULL : 15360ULL) << 20;
    memory[2] = 0;
    return OK;
}

int nvmlDeviceGetCudaComputeCapability(Gpu *gpu, int *major, int *minor) {
    *major = has_mig() ? 9 : 7;
    *minor = has_mig() ? 0 : 5;
    return OK;
}

int nvmlDeviceGetMigMode(Gpu *gpu, unsigned *current, unsigned *pending) {
    if (!has_mig()) return NOT_SUPPORTED;
    *current = gpu->mode;
    *pending = gpu->pending;
    return OK;
}

int nvmlDeviceSetMigMode(Gpu *gpu, unsigned mode, unsigned *activation) {
    if (!has_mig()) return NOT_SUPPORTED;
    for (int i = 0; i < SLICES; i++)
        if (gpu->instances[i].profile) return IN_USE;
    gpu->pending = mode;
    *activation = has("pending") ? IN_USE : OK;
    if (!has("pending")) gpu->mode = mode;
    return OK;
}

int nvmlDeviceGetMaxMigDeviceCount(Gpu *gpu, unsigned *most) {
    *most = has_mig() ? SLICES : 0;
    return OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Gpu *gpu, unsigned index, Instance **instance) {
    if (index >= SLICES) return INVALID_ARGUMENT;
    if (!gpu->instances[index].has_compute) return NOT_FOUND;
    *instance = &gpu->instances[index];
    return OK;
}

typedef struct { unsigned engines[6], gpu_slices, compute_slices; unsigned long long mib; } Attributes;

int nvmlDeviceGetAttributes_v2(Instance *instance, Attributes *out) {
    const Profile *profile = instance->profile;
    *out = (Attributes){{0}, profile->slices, profile->slices, profile->mib};
    return OK;
}

typedef struct { unsigned id, p2p, slices, most, engines[6]; unsigned long long mib; } ProfileInfo;

int nvmlDeviceGetGpuInstanceProfileInfo(Gpu *gpu, unsigned index, ProfileInfo *out) {
    if (index >= PROFILES) return INVALID_ARGUMENT;
    const Profile *profile = &profiles[index];
    if (!has_mig() || !profile->slices) return NOT_SUPPORTED;
    *out = (ProfileInfo){profile->id, 0, profile->slices, profile->most, {0}, profile->mib};
    return OK;
}

int nvmlDeviceGetGpuInstances(Gpu *gpu, unsigned id, Instance **out, unsigned *found) {
    *found = 0;
    for (Instance *each = gpu->instances; each < gpu->instances + SLICES; each++)
        if (each->profile && each->profile->id == id) out[(*found)++] = each;
    return OK;
}

int nvmlDeviceCreateGpuInstance(Gpu *gpu, unsigned id, Instance **out) {
    const Profile *profile = NULL;
    Instance *vacant = NULL;
    unsigned used = 0, alike = 0;
    if (!gpu->mode) return NOT_SUPPORTED;
    for (int i = 0; i < PROFILES; i++)
        if (profiles[i].slices && profiles[i].id == id) profile = &profiles[i];
    if (!profile) return INVALID_ARGUMENT;
    for (Instance *each = gpu->instances; each < gpu->instances + SLICES; each++) {
        if (each->profile) used += each->profile->slices;
        else vacant = each;
        alike += each->profile == profile;
    }
    if (used + profile->slices > SLICES || alike == profile->most) return NO_RESOURCES;
    vacant->profile = profile;
    *out = vacant;
    return OK;
}

/* Each instance offers one compute profile, which takes all of it. */
int nvmlGpuInstanceGetComputeInstanceProfileInfo(
    Instance *instance, unsigned index, unsigned engine, unsigned *out
) {
    unsigned slices = instance->profile->slices;
    if (index != (slices == SLICES ? 4 : slices - 1)) return NOT_SUPPORTED;
    out[0] = index;
    out[1] = slices;
    out[2] = 1;
    return OK;
}

int nvmlGpuInstanceGetComputeInstances(Instance *instance, unsigned id, Instance **out, unsigned *found) {
    *found = instance->has_compute;
    *out = instance;
    return OK;
}

int nvmlGpuInstanceCreateComputeInstance(Instance *instance, unsigned id, Instance **out) {
    instance->has_compute = 1;
    *out = instance;
    return OK;
}

int nvmlComputeInstanceDestroy(Instance *instance) {
    if (has("busy")) return IN_USE;
    instance->has_compute = 0;
    return OK;
}

int nvmlGpuInstanceDestroy(Instance *instance) {
    if (instance->has_compute) return IN_USE;
    instance->profile = NULL;
    return OK;
}
