/* rifflebox for C and C++. cbindgen writes this file: see docs/c.md in the source. */

#ifndef RIFFLEBOX_H
#define RIFFLEBOX_H

#include <stddef.h>
#include <stdint.h>
#include "rifflebox_dlpack.h"

// The most axes that a tensor may have.
#define RIFFLEBOX_MAX_RANK 32

// How a function has ended. After any but the first, `rifflebox_last_error` has a message.
typedef enum RiffleboxStatus {
  // It succeeded.
  RIFFLEBOX_STATUS_OK = 0,
  // An element type, or the kind of an argument, does not suit.
  RIFFLEBOX_STATUS_TYPE_ERROR = 1,
  // A name, a shape, an option or a value in a tensor is not allowed.
  RIFFLEBOX_STATUS_VALUE_ERROR = 2,
  // An index is out of range.
  RIFFLEBOX_STATUS_INDEX_ERROR = 3,
  // Host or device memory could not be had.
  RIFFLEBOX_STATUS_MEMORY_ERROR = 4,
  // CUDA is missing, or failed.
  RIFFLEBOX_STATUS_CUDA_ERROR = 5,
  // A bug in rifflebox.
  RIFFLEBOX_STATUS_INTERNAL_ERROR = 6,
} RiffleboxStatus;

// An input or an option, with its name. Functions such as `rifflebox_tensor` make one, and its
// fields are theirs alone. It borrows what they are given.
typedef struct RiffleboxArgument {
  const char *name;
  uint32_t kind;
  const void *items;
  size_t count;
  int64_t integer;
  double number;
} RiffleboxArgument;

// A call of an operator. Nothing that it points to is kept after a function returns.
typedef struct RiffleboxCall {
  // The operator, such as "nms".
  const char *name;
  // In any order. Those with defaults may be left out.
  const struct RiffleboxArgument *arguments;
  // The number of arguments.
  size_t count;
  // The `cudaStream_t` for tensors on a GPU, or null for the legacy default stream. Its context
  // must last for as long as rifflebox is used. A call on the CPU ignores it.
  void *stream;
} RiffleboxCall;

// The type and shape that a result must have.
typedef struct RiffleboxSpec {
  // The type of its elements.
  DLDataType dtype;
  // The number of its axes.
  int32_t ndim;
  // Their lengths.
  int64_t shape[RIFFLEBOX_MAX_RANK];
  // Its size without gaps.
  size_t bytes;
} RiffleboxSpec;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The release of the library, such as "0.2.0".
const char *rifflebox_version(void);

// The message of this thread's last failure, in UTF-8, or "". It lasts until the next one.
const char *rifflebox_last_error(void);

// Sets the most threads that a call on the CPU uses, from 1 to 1,024, for the whole process.
enum RiffleboxStatus rifflebox_set_num_threads(size_t count);

// Describes the results of a call. It sets `count` to their number, and fills that many `specs`;
// it is an error if `capacity` is less. Where a length depends on the values, this is the most.
//
// The tensors need no memory yet, unless the most would be too much, as in `instance_crops`.
// That reads its boxes to give the exact length, and so waits for a GPU.
//
// # Safety
//
// Each pointer that is not null must lead to what it is said to.
enum RiffleboxStatus rifflebox_result_specs(const struct RiffleboxCall *call,
                                            struct RiffleboxSpec *specs,
                                            size_t capacity,
                                            size_t *count);

// Runs a call into the `count` tensors at `results`, which have the types and shapes of their
// specs, and any strides that do not overlap. A null one is skipped, where the operator allows it.
//
// Where the length of results depends on the values, as in `nms`, `rows` is set to the number
// that are filled, and must not be null. Otherwise it is set to zero.
//
// On a GPU the work is queued on the call's stream, and the tensors must last until it is done.
//
// # Safety
//
// Each pointer that is not null must lead to what it is said to. No other thread may change the
// tensors meanwhile, or read the results.
enum RiffleboxStatus rifflebox_run(const struct RiffleboxCall *call,
                                   const DLTensor *const *results,
                                   size_t count,
                                   size_t *rows);

// No value, as Python's `None`.
struct RiffleboxArgument rifflebox_none(const char *name);

// An input.
struct RiffleboxArgument rifflebox_tensor(const char *name, const DLTensor *tensor);

// A list of inputs, such as the `arrays` of `concat`.
struct RiffleboxArgument rifflebox_tensors(const char *name, const DLTensor *tensors, size_t count);

// An axis, a size, or 0 or 1 for a flag.
struct RiffleboxArgument rifflebox_integer(const char *name, int64_t integer);

// A list of axes or sizes.
struct RiffleboxArgument rifflebox_integers(const char *name,
                                            const int64_t *integers,
                                            size_t count);

// A real number, such as a threshold.
struct RiffleboxArgument rifflebox_number(const char *name, double number);

// A list of real numbers.
struct RiffleboxArgument rifflebox_numbers(const char *name, const double *numbers, size_t count);

// The name of a choice, such as "xywh".
struct RiffleboxArgument rifflebox_text(const char *name, const char *text);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RIFFLEBOX_H */
