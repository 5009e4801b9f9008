/* The types through which C, Fortran and Python call a compiled program. */
#ifndef SDFG_BACKEND_H
#define SDFG_BACKEND_H
#include <stdint.h>

#define SDFG_MAX_RANK 6

/* A field or a neighbour table. Entries beyond its rank are ignored. */
typedef struct sdfg_field {
  void *data;                    /* the element at `start` */
  int64_t start[SDFG_MAX_RANK];  /* the first index along each dimension */
  int64_t size[SDFG_MAX_RANK];
  int64_t stride[SDFG_MAX_RANK]; /* in bytes */
  int64_t id;                    /* a table with an id other than 0 is scanned only once */
  int64_t element, dimensions;   /* Python's codes for the type; 0 is not checked */
  int64_t read_only;
} sdfg_field;

/* What one call needs for itself. Zero it first, and give each thread its own. */
typedef struct sdfg_context {
  void *scratch; /* aligned to 64 bytes, on the program's device */
  int64_t scratch_bytes;
  int64_t needed_bytes; /* set by the call */
  int64_t flags;
  int64_t culprit; /* the number of the field that was refused */
  char message[512];
} sdfg_context;

enum sdfg_flag {
  SDFG_PREFER_OTHER_LAYOUT = 1, /* return SDFG_OTHER_LAYOUT rather than copy most of the fields */
  SDFG_CHECK_ONLY = 2           /* check the arguments and set `needed_bytes`, but do not run */
};

/* With any result but SDFG_OK and SDFG_DEVICE_ERROR, nothing has been written. */
enum sdfg_status {
  SDFG_OK,
  SDFG_WRONG_TYPE,
  SDFG_OTHER_LAYOUT,
  SDFG_BAD_ACCESS,
  SDFG_SCRATCH_TOO_SMALL,
  SDFG_DEVICE_ERROR,
  SDFG_NEEDS_WIDE_INDICES /* a field is too large for a GPU build without `wide_indices` */
};

#endif
