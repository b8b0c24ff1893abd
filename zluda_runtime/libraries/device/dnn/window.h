// Windows that slide over images. Every image has three spatial axes here, of which the first may be of size 1.

#pragma once

#include "common.h"

using Position = Array<u32, 3>;

struct Point {
    u32 image, channel;
    Position position;
};

// Numbers the points in the order of memory, so that a wave's accesses lie together.
struct Points {
    u32 count, channels_are_adjacent;
    Divisor channels, sizes[3];

    INLINE Point operator[](u32 index) const {
        Point point;
        if (channels_are_adjacent) point.channel = channels.take(index);
        for (int axis = 2; axis >= 0; axis--) point.position[axis] = sizes[axis].take(index);
        if (!channels_are_adjacent) point.channel = channels.take(index);
        point.image = index;
        return point;
    }
};

template <class T>
struct Images {
    T* data;
    u32 image, channel;
    Position strides;

    INLINE u32 offset(Position position) const {
        return position[0] * strides[0] + position[1] * strides[1] + position[2] * strides[2];
    }

    INLINE u32 plane(u32 of_image, u32 of_channel) const { return of_image * image + of_channel * channel; }

    INLINE T& operator[](Point point) const { return data[plane(point.image, point.channel) + offset(point.position)]; }
};

// Along each axis, input = output * stride + tap * dilation - padding. A negative dilation flips the filter.
struct Window {
    struct Axis {
        u32 inputs, outputs, taps;
        i32 padding, dilation;
        Divisor stride;

        // One before the image wraps round, so a single comparison with `inputs` tests both ends.
        INLINE u32 input(u32 output, u32 tap) const { return output * stride.value + tap * dilation - padding; }

        // Or `outputs`, if none reads the input by that tap.
        INLINE u32 output(u32 input, u32 tap) const {
            const i32 scaled = input + padding - tap * dilation;
            const u32 quotient = stride.quotient(scaled);
            return scaled >= 0 && quotient * stride.value == u32(scaled) ? quotient : outputs;
        }
    } axes[3];

    // Calls `body(tap, offset, is_inside)` for each tap, with the offset of what it reads for this output.
    template <class Body>
    INLINE void for_each_input(Position output, Position strides, Body body) const {
        const auto find = [&](int axis, u32 tap) LAMBDA { return axes[axis].input(output[axis], tap); };
        for_each_tap({axes[0].inputs, axes[1].inputs, axes[2].inputs}, strides, find, body);
    }

    // The same with the offset of the output for which it reads this input.
    template <class Body>
    INLINE void for_each_output(Position input, Position strides, Body body) const {
        const auto find = [&](int axis, u32 tap) LAMBDA { return axes[axis].output(input[axis], tap); };
        for_each_tap({axes[0].outputs, axes[1].outputs, axes[2].outputs}, strides, find, body);
    }

    template <class Find, class Body>
    INLINE void for_each_tap(Position sizes, Position strides, Find find, Body body) const {
        u32 tap = 0;
        const auto along = [&](int axis, u32 offset, bool is_inside, auto inner) LAMBDA {
            u32 step = 0;
#pragma nounroll
            do {
                const u32 at = find(axis, step);
                inner(offset + at * strides[axis], is_inside & (at < sizes[axis]));
            } while (++step < axes[axis].taps);
        };
        along(0, 0, true, [&](u32 offset, bool is_inside) LAMBDA {
            along(1, offset, is_inside, [&](u32 offset, bool is_inside) LAMBDA {
                along(2, offset, is_inside, [&](u32 offset, bool is_inside) LAMBDA { body(tap++, offset, is_inside); });
            });
        });
    }
};
