// What all random programs share. A program's memory holds its data, then its results, then its locks and counters.
#define FULL 0xffffffffu
#define DATA(i) memory[(i) % 64]
#define RESULT(i) memory[64 + (i)]
#define SUM(i) memory[512 + (i)]
#define WORD(i) memory[1024 + (i)]

__device__ inline unsigned mix(unsigned v, unsigned x) {
  v = (v + x) * 0x9e3779b1u;
  return v ^ v >> 15;
}

__device__ inline unsigned lane_id() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// The first of `lanes` from `start` on, round the warp.
__device__ inline unsigned next_lane(unsigned lanes, unsigned start) {
  return (start + __ffs(__funnelshift_r(lanes, lanes, start)) - 1) % 32;
}

__device__ inline volatile unsigned &fresh(unsigned &word) { return word; }
__device__ __noinline__ unsigned peek(unsigned *word) { return fresh(*word); }
__device__ __noinline__ unsigned swap_if(unsigned *word, unsigned from, unsigned to) { return atomicCAS(word, from, to); }
__device__ __noinline__ void put(unsigned *word, unsigned value) { *word = value; }
