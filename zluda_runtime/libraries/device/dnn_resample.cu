// Pooling, and the spatial transformer's sampling.

#include "dnn/math.h"
#include "dnn/window.h"

enum class Mode : u32 { Maximum, MeanWithPadding, MeanWithoutPadding };

// The points are the result's.
template <class T>
struct Pooling {
    Points points;
    Window window;
    Images<T> x, y, dx, dy;
    Blend blend;
    Mode mode;
    u32 keeps_nan;

    INLINE u32 mean_count(Position output) const {
        u32 count = 1;
        for (int axis = 0; axis < 3; axis++) {
            const Window::Axis& along = window.axes[axis];
            const i32 first = along.input(output[axis], 0), end = first + along.taps;
            const i32 inside = (end < i32(along.inputs) ? end : along.inputs) - (first > 0 ? first : 0);
            count *= mode == Mode::MeanWithPadding ? along.taps : inside > 0 ? inside : 1;
        }
        return count;
    }
};

template <class T>
INLINE void pool_forward(const Pooling<T>& a) {
    using F = Wide<T>;
    if (thread_index() >= a.points.count) return;
    const Point point = a.points[thread_index()];
    const u32 plane = a.x.plane(point.image, point.channel);
    F largest = -infinity<F>, sum = 0;
    a.window.for_each_input(point.position, a.x.strides, [&](u32, u32 offset, bool is_inside) LAMBDA {
        if (!is_inside) return;
        const F x = F(a.x.data[plane + offset]);
        sum += x, largest = x > largest || (a.keeps_nan && x != x) ? x : largest;
    });
    a.blend.store(a.y[point], a.mode == Mode::Maximum ? largest : sum / a.mean_count(point.position));
}
ENTRIES(pool_forward, Pooling)

// Each input gathers from the windows that hold it. A maximum's gradient goes to the first element that equals it.
template <class T>
INLINE void pool_backward(const Pooling<T>& a) {
    using F = Wide<T>;
    if (thread_index() >= a.points.count) return;
    const Point point = a.points[thread_index()];
    const u32 plane = a.x.plane(point.image, point.channel), own = a.x.offset(point.position);
    const F x = a.mode == Mode::Maximum ? F(a.x.data[plane + own]) : 0;
    const auto equals_x = [&](T other) LAMBDA { return F(other) == x || (x != x && F(other) != F(other)); };
    const auto is_first = [&](Position output) LAMBDA {
        u32 first = ~0u;
        a.window.for_each_input(output, a.x.strides, [&](u32, u32 offset, bool is_inside) LAMBDA {
            if (first == ~0u && is_inside && equals_x(a.x.data[plane + offset])) first = offset;
        });
        return first == own;
    };

    Position first, end;
    for (int axis = 0; axis < 3; axis++) {
        const Window::Axis& along = a.window.axes[axis];
        const u32 padded = point.position[axis] + along.padding, last = along.stride.quotient(padded);
        first[axis] = padded < along.taps ? 0 : along.stride.quotient(padded - along.taps) + 1;
        end[axis] = last < along.outputs ? last + 1 : along.outputs;
    }
    F sum = 0;
    Point output = point;
    Position& at = output.position;
    for (at[0] = first[0]; at[0] < end[0]; at[0]++)
        for (at[1] = first[1]; at[1] < end[1]; at[1]++)
#pragma nounroll
            for (at[2] = first[2]; at[2] < end[2]; at[2]++) {
                if (a.mode != Mode::Maximum) sum += F(a.dy[output]) / a.mean_count(at);
                else if (equals_x(a.y[output]) && is_first(at)) sum += F(a.dy[output]);
            }
    a.blend.store(a.dx[point], sum);
}
ENTRIES(pool_backward, Pooling)

// Lists (x, y, 1) for each pixel, with the corner pixels at -1 and 1.
template <class T>
struct Pixels {
    T* rows;
    u32 height, width;
};

template <class F>
INLINE void pixels(const Pixels<F>& a) {
    const u32 pixel = thread_index();
    if (pixel >= a.height * a.width) return;
    const auto spread = [](u32 index, u32 count) LAMBDA { return count > 1 ? F(2 * index) / (count - 1) - 1 : -1; };
    F* const row = a.rows + 3 * pixel;
    row[0] = spread(pixel % a.width, a.width), row[1] = spread(pixel / a.width, a.height), row[2] = 1;
}
TYPED_ENTRY(pixels, Pixels, f32)
TYPED_ENTRY(pixels, Pixels, f64)

// The points are the pixels of y, which have a pair of coordinates each in the grid.
template <class T>
struct Sampling {
    Points points;
    Images<T> x, y;
    Images<Wide<T>> dx;
    const T* grid;
    T* grid_gradient;
    u32 channels, height, width;
    // For y going forward, and for the grid's gradient going back.
    Blend blend;

    using F = Wide<T>;

    // Calls `body(position, weight, slopes)` for each of the four neighbours that is in the image. The slopes are the
    // weight's derivatives by the grid's coordinates.
    template <class Body>
    INLINE void for_each_corner(u32 pixel, Body body) const {
        const F half_width = F(width - 1) / 2, half_height = F(height - 1) / 2;
        const F across = (F(grid[2 * pixel]) + 1) * half_width, down = (F(grid[2 * pixel + 1]) + 1) * half_height;
        for (int corner = 0; corner < 4; corner++) {
            const bool is_right = corner & 1, is_lower = corner & 2;
            const F column = __builtin_elementwise_floor(across) + is_right;
            const F row = __builtin_elementwise_floor(down) + is_lower;
            if (!(column >= 0 && column < width && row >= 0 && row < height)) continue;
            const F x_weight = 1 - abs(across - column), y_weight = 1 - abs(down - row);
            const Array<F, 2> slopes = {(is_right ? half_width : -half_width) * y_weight,
                                        (is_lower ? half_height : -half_height) * x_weight};
            body(Position{0, u32(row), u32(column)}, x_weight * y_weight, slopes);
        }
    }
};

template <class T>
INLINE void sample_forward(const Sampling<T>& a) {
    using F = Wide<T>;
    if (thread_index() >= a.points.count) return;
    for (Point point = a.points[thread_index()]; point.channel < a.channels; point.channel++) {
        F sum = 0;
        a.for_each_corner(thread_index(), [&](Position corner, F weight, auto) LAMBDA {
            sum += weight * F(a.x[{point.image, point.channel, corner}]);
        });
        a.blend.store(a.y[point], sum);
    }
}
ENTRIES(sample_forward, Sampling)

INLINE void add_atomically(f32& sum, f32 term) { __nvvm_atom_add_gen_f(&sum, term); }
INLINE void add_atomically(f64& sum, f64 term) { __nvvm_atom_add_gen_d(&sum, term); }

// `y` is its gradient here, and `dx` starts at zero.
template <class T>
INLINE void sample_backward(const Sampling<T>& a) {
    using F = Wide<T>;
    if (thread_index() >= a.points.count) return;
    F sums[2] = {};
    for (Point point = a.points[thread_index()]; point.channel < a.channels; point.channel++) {
        const F dy = F(a.y[point]);
        a.for_each_corner(thread_index(), [&](Position corner, F weight, auto slopes) LAMBDA {
            const Point source = {point.image, point.channel, corner};
            add_atomically(a.dx[source], weight * dy);
            for (int i = 0; i < 2; i++) sums[i] += slopes[i] * F(a.x[source]) * dy;
        });
    }
    for (int i = 0; i < 2; i++) a.blend.store(a.grid_gradient[2 * thread_index() + i], sums[i]);
}
ENTRIES(sample_backward, Sampling)
