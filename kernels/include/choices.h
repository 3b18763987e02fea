// What one kernel source can be compiled for. Choose with -D, for example
//
//     -DRL_OP=RL_DOT -DRL_VALUE=RL_FLOAT16 -DRL_ACC=RL_FLOAT32
//
// With no flags, a kernel is a float32 sum.
#ifndef RL_CHOICES_H
#define RL_CHOICES_H

#define RL_SUM 1
#define RL_DOT 2
#define RL_SCATTER 3
#define RL_AXIS_SUM 4
#define RL_SEGMENT_SUM 5

#define RL_FLOAT16 1
#define RL_BFLOAT16 2
#define RL_FLOAT32 3
#define RL_FLOAT64 4
#define RL_INT32 5
#define RL_INT64 6

#ifndef RL_OP
#define RL_OP RL_SUM
#endif
#ifndef RL_VALUE  // the input's type
#define RL_VALUE RL_FLOAT32
#endif
#ifndef RL_ACC  // the type that additions are made in
#define RL_ACC RL_VALUE
#endif
#ifndef RL_RESULT
#define RL_RESULT RL_ACC
#endif
#ifndef RL_INDEX  // the type of an index's bin numbers
#define RL_INDEX RL_INT32
#endif
#ifndef RL_CPU  // 1 where the device is a CPU
#define RL_CPU 0
#endif

#define RL_USES(type) (RL_VALUE == (type) || RL_ACC == (type) || RL_RESULT == (type))
#define RL_IS_INTEGER(type) ((type) >= RL_INT32)
#define RL_BYTES(type) \
    ((type) <= RL_BFLOAT16 ? 2 : (type) == RL_FLOAT32 || (type) == RL_INT32 ? 4 : 8)

#endif
