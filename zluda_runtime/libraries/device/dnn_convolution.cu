// What turns a convolution into a product of matrices and back, and convolutions too narrow for that to pay.

#include "dnn/reduction.h"
#include "dnn/window.h"

// `columns` has a copy of x's element for each output and tap. A point's channel stands for up to N of one group, which
// lie `threads_per_group` apart and share the work of finding their places.
template <class T>
struct Unfolding {
    Points points;
    Window window;
    Images<T> x, columns;
    u32 group_stride, tap_stride, channels_per_group;
    Divisor threads_per_group;
    Blend blend;
};

// The planes of a thread's channels. Those that the group lacks repeat the first.
template <int N>
struct Planes {
    u32 x[N], columns[N];

    template <class T>
    INLINE Planes(const Unfolding<T>& a, Point point) {
        u32 group = point.channel;
        const u32 first = a.threads_per_group.take(group);
        const u32 x_first = a.x.plane(point.image, group * a.channels_per_group + first);
        const u32 columns_first = a.columns.plane(point.image, first) + group * a.group_stride;
        for (int i = 0; i < N; i++) {
            const u32 distance = i * a.threads_per_group.value;
            const bool exists = first + distance < a.channels_per_group;
            x[i] = x_first + (exists ? distance * a.x.channel : 0);
            columns[i] = columns_first + (exists ? distance * a.columns.channel : 0);
        }
    }
};

template <int N, class T>
INLINE void unfold(const Unfolding<T>& a) {
    if (thread_index() >= a.points.count) return;
    const Point point = a.points[thread_index()];
    const Planes<N> planes(a, point);
    const u32 column = a.columns.offset(point.position);
    a.window.for_each_input(point.position, a.x.strides, [&](u32 tap, u32 offset, bool is_inside) LAMBDA {
        T values[N] = {};
        if (is_inside)
            for (int i = 0; i < N; i++) values[i] = a.x.data[planes.x[i] + offset];
        for (int i = 0; i < N; i++) a.columns.data[planes.columns[i] + column + tap * a.tap_stride] = values[i];
    });
}

// It only copies, so the elements' size is all that counts. Adjacent channels go 16 bytes at a time.
using Bytes16 = u32 __attribute__((ext_vector_type(4)));
ENTRY(unfold_2, Unfolding<u16>) { unfold<4>(argument); }
ENTRY(unfold_4, Unfolding<u32>) { unfold<4>(argument); }
ENTRY(unfold_8, Unfolding<u64>) { unfold<4>(argument); }
ENTRY(unfold_16, Unfolding<Bytes16>) { unfold<1>(argument); }

// Gives each element of x the sum of its copies.
template <class T>
INLINE void fold(const Unfolding<T>& a) {
    constexpr int N = 4;
    if (thread_index() >= a.points.count) return;
    const Point point = a.points[thread_index()];
    const Planes<N> planes(a, point);
    Wide<T> sums[N] = {};
    a.window.for_each_output(point.position, a.columns.strides, [&](u32 tap, u32 offset, bool is_inside) LAMBDA {
        if (!is_inside) return;
        for (int i = 0; i < N; i++) sums[i] += Wide<T>(a.columns.data[planes.columns[i] + offset + tap * a.tap_stride]);
    });
    const u32 offset = a.x.offset(point.position);
    for (int i = 0; i < N; i++)
        if (i == 0 || planes.x[i] != planes.x[0]) a.blend.store(a.x.data[planes.x[i] + offset], sums[i]);
}
ENTRIES(fold, Unfolding)

// The filter's "images" are the output channels, and the stride of its last axis leads from each tap to the next.
template <class T>
struct Direct {
    // Those of the result.
    Points points;
    Window window;
    Images<T> x, filter, y;
    Divisor inputs_per_group, outputs_per_group;
    Blend blend;
};

template <class T>
INLINE void direct_forward(const Direct<T>& a) {
    using F = Wide<T>;
    if (thread_index() >= a.points.count) return;
    const Point point = a.points[thread_index()];
    const u32 count = a.inputs_per_group.value, first = a.outputs_per_group.quotient(point.channel) * count;
    F sum = 0;
#pragma nounroll
    for (u32 input = 0; input < count; input++) {
        const u32 x = a.x.plane(point.image, first + input), filter = a.filter.plane(point.channel, input);
        a.window.for_each_input(point.position, a.x.strides, [&](u32 tap, u32 offset, bool is_inside) LAMBDA {
            if (is_inside) sum += F(a.x.data[x + offset]) * F(a.filter.data[filter + tap * a.filter.strides[2]]);
        });
    }
    a.blend.store(a.y[point], sum);
}
ENTRIES(direct_forward, Direct)

template <class T>
INLINE void direct_data(const Direct<T>& a) {
    using F = Wide<T>;
    if (thread_index() >= a.points.count) return;
    const Point point = a.points[thread_index()];
    u32 group = point.channel;
    const u32 input = a.inputs_per_group.take(group), count = a.outputs_per_group.value;
    F sum = 0;
#pragma nounroll
    for (u32 output = group * count; output < (group + 1) * count; output++) {
        const u32 y = a.y.plane(point.image, output), filter = a.filter.plane(output, input);
        a.window.for_each_output(point.position, a.y.strides, [&](u32 tap, u32 offset, bool is_inside) LAMBDA {
            if (is_inside) sum += F(a.y.data[y + offset]) * F(a.filter.data[filter + tap * a.filter.strides[2]]);
        });
    }
    a.blend.store(a.x[point], sum);
}
ENTRIES(direct_data, Direct)

// Each result is a run of taps in a row of the filter. The reduction's offsets number the runs, which are the
// convolution's `points` with a channel for each pair of an output and an input, and the `outputs` of one channel.
template <class T>
struct DirectFilter {
    Direct<T> convolution;
    Points outputs;
    Reduction<2> reduction;
};

template <class T>
INLINE void direct_filter(const DirectFilter<T>& argument) {
    using F = Wide<T>;
    constexpr int RUN = 4;
    const Direct<T>& a = argument.convolution;
    const auto& [depth, height, width] = a.window.axes;
    const Lane lane(argument.reduction);
    const Point run = a.points[lane.base[0]];
    const Position tap = {run.position[0], run.position[1], run.position[2] * RUN};
    u32 output = run.channel;
    const u32 input = a.inputs_per_group.take(output);
    const u32 channel = a.outputs_per_group.quotient(output) * a.inputs_per_group.value + input;

    const auto products = [&](auto at) LAMBDA {
        const Point point = argument.outputs[at[1]];
        const Position first = {depth.input(point.position[0], tap[0]), height.input(point.position[1], tap[1]),
                                width.input(point.position[2], tap[2])};
        const u32 row = a.x.plane(point.image, channel) + a.x.offset(first);
        const bool row_is_inside = first[0] < depth.inputs && first[1] < height.inputs;
        const F dy = F(a.y[{point.image, output, point.position}]);
        Array<F, RUN> terms;
        for (int i = 0; i < RUN; i++) {
            const bool is_inside = row_is_inside && first[2] + i * width.dilation < width.inputs;
            const F x = F(a.x.data[is_inside ? row + i * width.dilation * a.x.strides[2] : 0]);
            terms[i] = is_inside ? x * dy : 0;
        }
        return terms;
    };
    Array<F, RUN> sums{};
    const auto accumulate = [&] LAMBDA { lane.each(products, [&](auto, auto terms) LAMBDA { sums = sums + terms; }); };
    if (!lane.total(sums, accumulate, add) || !lane.leads()) return;
    for (int i = 0; i < RUN; i++)
        if (tap[2] + i < width.taps) a.blend.store(a.filter[{output, input, {tap[0], tap[1], tap[2] + i}}], sums[i]);
}
ENTRIES(direct_filter, DirectFilter)
