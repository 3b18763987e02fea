// Adds floats with no atomic: each value is the colour of a point, drawn onto its bin's pixel of a
// float32 target. With the blend function ONE, ONE, a pixel becomes its old colour plus the new.
//
// OpenGL promises that points are blended in the order in which they were drawn. So the result
// repeats, and has the bits, and the error, of a serial loop. That is also the price: the additions
// to one pixel wait for each other. Drivers may flush subnormal values to zero.
#include "choices.h"

#ifdef RL_VERTEX

layout(location = 0) in float x;
flat out float value;  // flat, since interpolation could round it

#if RL_OP == RL_SCATTER
#if RL_INDEX == RL_INT64
layout(location = 1) in uvec2 words;  // GLSL has no 64-bit integer; the low word is first
#define BIN (words.y == 0u ? words.x : 0xffffffffu)
#else
layout(location = 1) in uint word;
#define BIN word
#endif
layout(location = 7) uniform uvec2 target_size;  // the bins fill it row by row
#endif

void blend()
{
    value = x;
#if RL_OP == RL_SCATTER
    // The pixel's centre, on a scale from -1 to 1. A bin that is out of range misses the result.
    vec2 centre = vec2(BIN % target_size.x, BIN / target_size.x) + 0.5;
    gl_Position = vec4(2.0 * centre / vec2(target_size) - 1.0, 0.0, 1.0);
#else
    gl_Position = vec4(0.0, 0.0, 0.0, 1.0);
#endif
}

#else

flat in float value;
layout(location = 0) out vec4 colour;

void blend() { colour = vec4(value, 0.0, 0.0, 1.0); }

#endif
