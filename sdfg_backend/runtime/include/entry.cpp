// Check a call's arguments, and run it. A field that the code cannot use where it lies (it has
// other strides, overlaps an output, or ends where a read may go on) is staged in scratch.
#include "entry.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <mutex>

#define SB_LOCAL(type, name, count) \
  type *const name = static_cast<type *>(std::memset(__builtin_alloca(sizeof(type) * (count + 1)), 0, sizeof(type) * (count + 1)))

namespace sb {
namespace {

constexpr int64_t FAR = int64_t(1) << 60;
constexpr double NARROW = INT32_MAX - (1 << 16);
constexpr double WORTH_ANOTHER_BUILD = 1 << 16;  // bytes that each call would otherwise copy

struct Span {
  const char *first, *last;
};

Span span(const sdfg_field &field, int rank, int item_bytes) {
  Span result{static_cast<char *>(field.data), static_cast<char *>(field.data) + item_bytes};
  for (int axis = 0; axis < rank; axis++) {
    if (field.size[axis] <= 0) return {nullptr, nullptr};
    const int64_t length = (field.size[axis] - 1) * field.stride[axis];
    (length < 0 ? result.first : result.last) += length;
  }
  return result;
}

bool overlap(Span a, Span b) { return a.first < b.last && b.first < a.last; }

int64_t padded(int64_t bytes) { return (std::min(bytes, FAR >> 12) + 63) / 64 * 64; }

bool fits(const sdfg_field &field, const Parameter &type, int unit_axis) {
  int64_t bits = reinterpret_cast<intptr_t>(field.data);
  for (int axis = 0; axis < type.rank; axis++) bits |= field.size[axis] > 1 ? field.stride[axis] : 0;
  return (bits & (type.item_bytes - 1)) == 0 &&
         (unit_axis < 0 || field.size[unit_axis] <= 1 || field.stride[unit_axis] == type.item_bytes);
}

// Whether 32 bits hold each of a field's indices and offsets, with room for the last block's tiles.
bool is_narrow(const sdfg_field &field, const Parameter &type) {
  double sum = 0;
  for (int axis = 0; axis < type.rank; axis++)
    sum += (std::abs(double(field.start[axis])) + field.size[axis]) *
           std::max<double>(type.item_bytes, std::abs(double(field.stride[axis])));
  return sum < NARROW * type.item_bytes;
}

bool is_same_view(const sdfg_field &a, const sdfg_field &b, int rank) {
  int64_t distance = reinterpret_cast<intptr_t>(a.data) - reinterpret_cast<intptr_t>(b.data);
  for (int axis = 0; axis < rank; axis++) {
    if (a.stride[axis] != b.stride[axis]) return false;
    distance -= (a.start[axis] - b.start[axis]) * a.stride[axis];
  }
  return distance == 0;
}

class Call {
 public:
  Call(const Program &program, sdfg_field *fields, const int64_t *values, sdfg_context &context)
      : program(program), fields(fields), values(values), context(context) {}

  const Parameter &type(int field) const { return program.parameters[field]; }

  template <class Function> void each_access(const Step &step, Function function) const {
    for (int n = step.first_access; n < step.last_access; n++)
      if (values[program.accesses[n].guard]) function(program.accesses[n]);
  }

  double points(const Access &access) const {
    double count = 1;
    for (int axis = 0; axis < type(access.field).rank; axis++)
      count *= std::max<int64_t>(0, values[access.stop[axis]] - values[access.start[axis]]);
    return count;
  }

  int axis_outside(const Access &access) const {
    const sdfg_field &field = fields[access.field];
    for (int axis = 0; axis < type(access.field).rank; axis++)
      if (values[access.start[axis]] < field.start[axis] ||
          values[access.stop[axis]] > field.start[axis] + field.size[axis])
        return axis;
    return -1;
  }

  bool refuses(const Access &access) const {
    const Parameter &parameter = type(access.field);
    const sdfg_field &field = fields[access.field];
    context.culprit = access.field;
    if (access.mode == WRITE && field.read_only)
      return std::snprintf(context.message, sizeof context.message,
                           "%s: '%s' is an output, but its array is read-only", program.name, parameter.label);
    const bool can_be_staged = access.mode == MAYBE_READ && !parameter.width && !parameter.is_declared;
    const int axis = can_be_staged ? -1 : axis_outside(access);
    return axis >= 0 &&
           std::snprintf(context.message, sizeof context.message,
                         "%s: '%s' is %s on %s [%lld, %lld), but it covers only [%lld, %lld)", program.name,
                         parameter.label, access.mode == WRITE ? "written" : "read", parameter.dimension[axis],
                         (long long)values[access.start[axis]], (long long)values[access.stop[axis]],
                         (long long)field.start[axis], (long long)(field.start[axis] + field.size[axis]));
  }

  // Marks the fields that a step needs staged, and says whether there are any.
  bool find_staged(const Step &step, const Span *spans, bool *staged) const {
    bool any = false;
    const auto mark = [&](int field) { any = staged[field] = true; };
    std::fill_n(staged, program.field_count, false);
    each_access(step, [&](const Access &access) {
      const int field = access.field;
      if (type(field).is_declared || access.mode == READ) return;
      if (!fits(fields[field], type(field), type(field).unit_axis) || axis_outside(access) >= 0) mark(field);
      if (access.mode != WRITE) return;
      for (int n = step.first_access; n < step.last_access; n++) {
        const Access &other = program.accesses[n];
        if (!overlap(spans[field], spans[other.field]) || other.field == field) continue;
        if (!values[other.guard] || type(other.field).width) continue;
        if (other.mode == WRITE || !may_share(step, other.field, field)) mark(other.field);
      }
    });
    return any;
  }

  bool has_overlap(const Span *spans) const {
    bool found = false;
    for (int step = 0; step < program.step_count; step++)
      each_access(program.steps[step], [&](const Access &access) {
        for (int n = 0; access.mode == WRITE && n < program.passed_count; n++)
          found |= n != access.field && overlap(spans[n], spans[access.field]);
      });
    return found;
  }

  bool may_share(const Step &step, int input, int output) const {
    for (int n = step.first_hazard; n < step.last_hazard; n++)
      if (program.hazards[n].input == input && program.hazards[n].output == output) return false;
    return type(input).element == type(output).element && type(input).dimensions == type(output).dimensions &&
           is_same_view(fields[input], fields[output], type(input).rank);
  }

  // Describes the dense copy of all that a step touches in a field, and gives its bytes.
  int64_t stage(const Step &step, int field, sdfg_field &copy) const {
    int64_t bytes = type(field).item_bytes;
    for (int n = type(field).rank - 1; n >= 0; n--) {
      const int axis = type(field).order[n];
      int64_t start = FAR, stop = -FAR;
      each_access(step, [&](const Access &access) {
        if (access.field != field) return;
        start = std::min(start, values[access.start[axis]]);
        stop = std::max(stop, values[access.stop[axis]]);
      });
      copy.start[axis] = start, copy.size[axis] = stop - start, copy.stride[axis] = bytes;
      if (__builtin_mul_overflow(bytes, stop - start, &bytes)) bytes = FAR;
    }
    return padded(bytes);
  }

  void run_staged(int number, const bool *staged, char *memory, const Frame &frame) const {
    const Step &step = program.steps[number];
    SB_LOCAL(sdfg_field, used, program.field_count);
    for (int field = 0; field < program.field_count; field++) {
      used[field] = fields[field];
      if (!staged[field]) continue;
      used[field].data = memory;
      memory += stage(step, field, used[field]);
    }
    each_access(step, [&](const Access &access) {
      if (const int n = access.field; staged[n] && access.mode == MAYBE_READ)
        device::transfer(type(n), used[n], fields[n], used[n]);
    });
    program.run(used, frame, number);
    each_access(step, [&](const Access &access) {
      if (!staged[access.field] || access.mode != WRITE) return;
      sdfg_field box{};
      for (int axis = 0; axis < type(access.field).rank; axis++) {
        box.start[axis] = values[access.start[axis]];
        box.size[axis] = values[access.stop[axis]] - box.start[axis];
      }
      device::transfer(type(access.field), fields[access.field], used[access.field], box);
    });
  }

  const Program &program;
  sdfg_field *const fields;
  const int64_t *const values;
  sdfg_context &context;
};

int64_t read_integer(const void *at, int bytes, bool is_signed) {
  const auto as = [&](auto zero) -> int64_t { return *static_cast<const decltype(zero) *>(at); };
  if (bytes == 1) return is_signed ? as(int8_t{}) : as(uint8_t{});
  if (bytes == 2) return is_signed ? as(int16_t{}) : as(uint16_t{});
  if (bytes == 4) return is_signed ? as(int32_t{}) : as(uint32_t{});
  return as(int64_t{});
}

bool has_wrong_type(const sdfg_field &field, const Parameter &type) {
  const int64_t dimensions = type.width ? field.dimensions : field.dimensions % (int64_t(1) << 33);
  return (field.element && field.element != type.element) || (dimensions && dimensions != type.dimensions) ||
         (type.width && (field.size[1] != type.width || !fits(field, type, -1)));
}

}  // namespace

int call(const Program &program, const sdfg_field *passed, const void *scalars, sdfg_context *context) {
  const int count = program.field_count;
  SB_LOCAL(sdfg_field, fields, count);
  SB_LOCAL(Span, spans, count);
  for (int n = 0; n < program.passed_count; n++) {
    const Parameter &type = program.parameters[n];
    if (has_wrong_type(fields[n] = passed[n], type)) {
      std::snprintf(context->message, sizeof context->message, "%s: '%s' has the wrong type", program.name, type.label);
      return context->culprit = n, SDFG_WRONG_TYPE;
    }
    spans[n] = span(passed[n], type.rank, type.item_bytes);
  }
  if (const int n = device::first_elsewhere(passed, program.passed_count); n >= 0) {
    std::snprintf(context->message, sizeof context->message, "%s: '%s' is on another GPU than the current one",
                  program.name, program.parameters[n].label);
    return context->culprit = n, SDFG_BAD_ACCESS;
  }
  const auto device_error = [&](const char *error) {
    std::snprintf(context->message, sizeof context->message, "%s: %s", program.name, error);
    return SDFG_DEVICE_ERROR;
  };
  SB_LOCAL(int64_t, values, program.value_count);
  program.prepare(fields, scalars, values);
  if (const char *error = device::take_error()) return device_error(error);
  const Call call(program, fields, values, *context);

  bool is_refused = false;
  double elements = 0, gain_from_other_layout = 0;
  for (int step = 0; step < program.step_count; step++)
    call.each_access(program.steps[step], [&](const Access &access) {
      is_refused = is_refused || call.refuses(access);
      const Parameter &type = call.type(access.field);
      if (access.mode == READ || type.is_declared || type.width) return;
      const sdfg_field &field = fields[access.field];
      const double points = call.points(access);
      elements += points;
      gain_from_other_layout +=
          points * type.item_bytes * (fits(field, type, type.other_unit_axis) - fits(field, type, type.unit_axis));
    });
  if (is_refused) return SDFG_BAD_ACCESS;
  if (context->flags & SDFG_PREFER_OTHER_LAYOUT && gain_from_other_layout > WORTH_ANOTHER_BUILD)
    return SDFG_OTHER_LAYOUT;

  SB_LOCAL(bool, staged, count);
  // Steps may share their tiles, which takes distinct arguments to be distinct memory.
  bool is_stepwise = program.step_count > 1 && call.has_overlap(spans), is_too_large = false;
  for (int n = 0; program.has_narrow_indices && n < count; n++) is_too_large |= !is_narrow(fields[n], call.type(n));
  int64_t staged_bytes = 0;
  for (int step = 0; step < program.step_count; step++) {
    if (!call.find_staged(program.steps[step], spans, staged)) continue;
    int64_t bytes = 0;
    sdfg_field copy;
    for (int n = 0; n < count; n++) {
      if (!staged[n]) continue;
      bytes += call.stage(program.steps[step], n, copy);
      is_too_large |= !is_narrow(copy, call.type(n));
    }
    is_stepwise = true, staged_bytes = std::max(staged_bytes, bytes);
  }

  // Scratch holds the staged fields, then the shared slots, then each thread's slots.
  SB_LOCAL(int64_t, slot_bytes, program.temporary_count);
  SB_LOCAL(int64_t, offsets, program.temporary_count);
  SB_LOCAL(bool, is_per_thread, program.temporary_count);
  for (int n = 0; n < program.temporary_count; n++) {
    const Temporary &temporary = program.temporaries[n];
    slot_bytes[temporary.slot] = std::max(slot_bytes[temporary.slot], padded(values[temporary.bytes]));
    is_per_thread[temporary.slot] = temporary.is_per_thread;
    is_too_large |= values[temporary.bytes] >= NARROW;
  }
  if (program.has_narrow_indices && is_too_large) {
    std::snprintf(context->message, sizeof context->message, "%s: its fields need a build with wide indices", program.name);
    return SDFG_NEEDS_WIDE_INDICES;
  }
  int64_t used[2] = {staged_bytes, 0};
  for (int slot = 0; slot < program.temporary_count; slot++) {
    offsets[slot] = used[is_per_thread[slot]];
    used[is_per_thread[slot]] += slot_bytes[slot];
  }
  context->needed_bytes = used[0] + used[1] * device::begin(elements);
  int status = SDFG_OK;
  if (context->flags & SDFG_CHECK_ONLY) {
  } else if (context->needed_bytes > context->scratch_bytes) {
    std::snprintf(context->message, sizeof context->message, "%s needs %lld bytes of scratch memory, but has %lld",
                  program.name, (long long)context->needed_bytes, (long long)context->scratch_bytes);
    status = SDFG_SCRATCH_TOO_SMALL;
  } else {
    char *const memory = static_cast<char *>(context->scratch);
    SB_LOCAL(char *, scratch, program.temporary_count);
    for (int slot = 0; memory && slot < program.temporary_count; slot++)
      scratch[slot] = memory + offsets[slot] + (is_per_thread[slot] ? used[0] : 0);
    const Frame frame{scalars, values, scratch, used[1]};
    if (!is_stepwise) program.run(fields, frame, -1);
    for (int step = 0; is_stepwise && step < program.step_count; step++) {
      call.find_staged(program.steps[step], spans, staged);
      call.run_staged(step, staged, memory, frame);
    }
  }
  if (const char *error = device::end()) return device_error(error);
  return status;
}

Reach reach(const sdfg_field &table, int item_bytes, bool is_signed, bool has_skip, int64_t skip,
            int64_t first_column, int64_t last_column, int64_t first_row, int64_t last_row, int64_t spare) {
  // Rows that the table lacks are refused afterwards, if they are really read.
  first_row = std::max(first_row, table.start[0]), last_row = std::min(last_row, table.start[0] + table.size[0]);
  if (first_row >= last_row || table.start[1] != 0) return {FAR, -FAR, false};
  struct Known {
    int64_t key[5];
    Reach reach;
  };
  constexpr int SETS = 256, WAYS = 8;
  static Known known[SETS][WAYS];
  static std::mutex mutex;
  const int64_t key[5] = {table.id, first_column, last_column, first_row, last_row};
  uint64_t hash = 0;
  for (const int64_t part : key) hash = (hash + uint64_t(part)) * 0x9E3779B97F4A7C15;
  Known *const set = known[hash >> 56];
  const std::lock_guard<std::mutex> lock(mutex);
  const auto or_spare = [&](Reach found) { return found.table_any ? found : Reach{spare, spare + 1, false}; };
  for (int way = 0; table.id && way < WAYS; way++)
    if (std::equal(key, key + 5, set[way].key)) return or_spare(set[way].reach);

  const Span whole = span(table, 2, item_bytes);
  const char *const copy = device::on_host(whole.first, whole.last - whole.first);
  if (!copy) return {FAR, -FAR, false};
  const char *const data = copy + (static_cast<char *>(table.data) - whole.first);
  Reach found{FAR, -FAR, false};
  for (int64_t row = first_row; row < last_row; row++)
    for (int64_t column = first_column; column < last_column; column++) {
      const char *const at = data + (row - table.start[0]) * table.stride[0] + column * table.stride[1];
      const int64_t entry = read_integer(at, item_bytes, is_signed);
      if (has_skip && entry == skip) continue;
      const int64_t index = entry < 0 && !is_signed ? FAR : std::clamp(entry, -FAR, FAR);
      found = {std::min(found.table_start, index), std::max(found.table_stop, index + 1), true};
    }
  device::release(copy);
  std::copy_backward(set, set + WAYS - 1, set + WAYS);
  std::copy(key, key + 5, set->key);
  return or_spare(set->reach = found);
}

}  // namespace sb
