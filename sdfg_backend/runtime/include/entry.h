// The tables that describe a program to `sb::call`, and what that needs from a device.
#ifndef SB_ENTRY_H
#define SB_ENTRY_H
#include "sdfg_backend.h"

namespace sb {

struct Parameter {
  const char *label, *dimension[SDFG_MAX_RANK];
  int64_t element, dimensions;
  uint64_t missing;  // the bits that a read outside the field gives
  int rank, item_bytes;
  int width;             // of a table, and 0 for a field
  bool is_declared;      // a temporary of the program, which is only checked
  int unit_axis;         // along which the code needs it contiguous, or -1
  int other_unit_axis;   // the same for the other layout
  int order[SDFG_MAX_RANK];  // its axes, from the largest stride to the smallest
};

enum Mode { WRITE, READ, MAYBE_READ };

// `guard`, `start`, `stop` and `bytes` are positions among the values that `prepare` computes.
struct Access {
  int field;
  Mode mode;
  int guard, start[SDFG_MAX_RANK], stop[SDFG_MAX_RANK];
};
struct Hazard {
  int input, output;
};
struct Step {
  int first_access, last_access, first_hazard, last_hazard;
};
struct Temporary {
  int slot;
  bool is_per_thread;
  int bytes;
};

struct Frame {
  const void *scalars;
  const int64_t *values;
  char *const *scratch;
  int64_t thread_bytes;
};

struct Program {
  const char *name;
  int passed_count, field_count, step_count, temporary_count, value_count;
  const Parameter *parameters;
  const Step *steps;
  const Access *accesses;
  const Hazard *hazards;
  const Temporary *temporaries;
  void (*prepare)(sdfg_field *fields, const void *scalars, int64_t *values);
  void (*run)(const sdfg_field *fields, const Frame &frame, int only_step);
  bool has_narrow_indices;  // of 32 bits
};

int call(const Program &program, const sdfg_field *passed, const void *scalars, sdfg_context *context);

// The entries in some columns and rows of a table. Without any, it is the one point `spare`, unless there
// are no rows.
struct Reach {
  int64_t table_start, table_stop;
  bool table_any;
};
Reach reach(const sdfg_field &table, int item_bytes, bool is_signed, bool has_skip, int64_t skip,
            int64_t first_column, int64_t last_column, int64_t first_row, int64_t last_row, int64_t spare);

namespace device {
// Begin a call that touches about this many elements. Gives the number of threads with scratch.
int begin(double elements);
// Gives what `take_error` does.
const char *end();
// Gives the message of an error that has not been taken yet, or null.
const char *take_error();
// The number of a field that lies on another device than the current one, or -1.
int first_elsewhere(const sdfg_field *fields, int count);
// Fill the box `points` of `to` from `from`, and with the missing value outside that.
void transfer(const Parameter &type, const sdfg_field &to, const sdfg_field &from, const sdfg_field &points);
// Copy `bytes` of the device's memory to where the host can read them. `release` undoes that.
const char *on_host(const char *data, int64_t bytes);
void release(const char *data);
}  // namespace device

}  // namespace sb
#endif
