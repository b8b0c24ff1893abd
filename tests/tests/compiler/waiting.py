"""Makes the calls that wait for the compiler: waiting.py SCENE. The worker is waiting.sh."""

import ctypes
import os
import random
import signal
import struct
import sys
import threading
import time
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
GATES = Path(os.environ["GATES"])
SHARED_SIZE, LOCAL_SIZE, NUM_REGS, MAX_DYNAMIC_SHARED = 1, 3, 4, 8
STACK_SIZE = 0
WORDS = 32 * 64

# Needs the variants for the GPU's own memory, for short rows and for more shared memory than LDS holds.
AWKWARD = """
mov.u32 %r1, %tid.y; setp.eq.u32 %p, %r1, 0; @%p bra other; shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1; bra join;
other: shfl.sync.bfly.b32 %r1, %r1, 2, 31, -1;
join: st.shared.b32 [dynamic], %r1; red.global.max.u32 [%rd], %r1;
"""


def long_body():
    """Matrix products among sums that may be fused, some with a product that has a second use."""
    lines = ["mov.u32 %r0, %tid.x; mad.wide.u32 %rd, %r0, 256, %rd;"]
    lines += [f"ld.global.b32 %r{n}, [%rd+{4 * n}]; ld.global.f32 %f{n}, [%rd+{128 + 4 * n}];" for n in range(32)]
    choose = random.Random(1)
    for step in range(420):
        a, b, c, d = choose.sample(range(32), 4)
        lines.append(f"mul.f32 %f32, %f{a}, %f{b}; add.f32 %f33, %f32, %f{c}; sin.approx.f32 %f{d}, %f33;")
        lines.append(f"sub.f32 %f{a}, %f{d}, %f32;" if step % 3 else f"add.rn.f32 %f{a}, %f{d}, 0f3f000000;")
        if step % 40 == 0:
            lines.append(
                "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%f0,%f1,%f2,%f3}, "
                f"{{%r{a},%r{b},%r{c},%r{d}}}, {{%r{b},%r{a}}}, {{%f4,%f5,%f6,%f7}};"
            )
    return "\n".join(lines + [f"st.global.f32 [%rd+{128 + 4 * n}], %f{n};" for n in range(32)])


def call(name, *arguments):
    result = getattr(cuda, name)(*arguments)
    assert result == 0, (name, result)


def make(name, *arguments):
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle


def load(body, functions=""):
    text = f""".version 8.7 .target sm_90 .address_size 64 .extern .shared .b8 dynamic[]; {functions}
    .entry _Z6kernelILi7EEvPf(.param .u64 p) {{
    .reg .b64 %rd; .reg .b32 %r<32>; .reg .f32 %f<34>; .reg .pred %p; ld.param.u64 %rd, [p];\n{body} }}"""
    return make("cuModuleGetFunction", make("cuModuleLoadData", text.encode()), b"_Z6kernelILi7EEvPf")


def launch(function, block=(32, 1, 1), shared=0):
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
    return cuda.cuLaunchKernel(function, 1, 1, 1, *block, shared, None, arguments, None)


def attribute(function, which):
    return make("cuFuncGetAttribute", which, function).value or 0


def wait_for(condition):
    while not condition():
        time.sleep(0.01)


def has_logged(text):
    return text in Path("/proc/self/fd/2").read_text()


def awkward():
    function = load(AWKWARD)
    call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED, 90_000)
    assert launch(function, (16, 4, 1), 90_000) == 0
    call("cuCtxSynchronize")


def attributes():
    function = load(".shared .b32 own[5]; ld.shared.b32 %r0, [own]; red.global.max.u32 [%rd], %r0;")
    assert attribute(function, SHARED_SIZE) == 20
    assert not has_logged("asked a worker")
    assert attribute(function, NUM_REGS) > 0 and launch(function) == 0
    print(launch(load("wgmma.fence.sync.aligned;")))


def occupancy(function, shared=0):
    return make("cuOccupancyMaxActiveBlocksPerMultiprocessor", function, 32, ctypes.c_size_t(shared)).value


def sized():
    function = load("red.global.max.u32 [%rd], 1;")
    assert occupancy(function, 20_000) == 3
    assert not has_logged("asked a worker")
    assert occupancy(function) > 3 and launch(function) == 0


def recursion():
    call("cuCtxSetLimit", STACK_SIZE, ctypes.c_size_t(30_000))
    down = """.func (.reg .b32 %sum) down(.reg .b32 %n) { .reg .pred %p; .reg .b32 %m;
    mov.b32 %sum, 1; setp.lt.u32 %p, %n, 2; @%p ret; sub.u32 %m, %n, 1; call (%sum), down, (%m);
    sub.u32 %m, %n, 2; call (%m), down, (%m); add.u32 %sum, %sum, %m; ret; }"""
    assert launch(load("mov.u32 %r0, %ntid.y; call (%r0), down, (%r0); st.global.b32 [%rd], %r0;", down)) == 0
    call("cuCtxSynchronize")


def look_up():
    function = load("st.global.b32 [%rd], 1;")
    wait_for(lambda: has_logged("worked ahead"))
    assert launch(function) == 0


def run_long(function):
    choose = random.Random(2)
    values = [choose.uniform(-1, 1) for _ in range(96 * 32)]
    buffer = ctypes.create_string_buffer(struct.pack("<" + "64e32f" * 32, *values), 4 * WORDS)
    call("cuMemcpyHtoD_v2", memory, buffer, ctypes.c_size_t(4 * WORDS))
    assert launch(function) == 0
    call("cuMemcpyDtoH_v2", buffer, memory, ctypes.c_size_t(4 * WORDS))
    results = struct.unpack("<" + "128x32f" * 32, buffer.raw)
    assert len(set(results)) > 512 and all(abs(value) < 1e6 for value in results)
    return buffer.raw


def tiers():
    function = load(long_body())
    quick = run_long(function)
    assert run_long(function) == quick
    (GATES / "background").touch()
    wait_for(lambda: has_logged("urgency=Needed"))
    call("cuCtxSynchronize")
    wait_for(lambda: run_long(function) != quick or has_logged("found in the cache"))
    assert run_long(function) == quick


def spills():
    loads = "".join(f"ld.volatile.global.b32 %k{n}, [%k+{4 * n}];" for n in range(140))
    stores = "".join(f"st.volatile.global.b32 [%k+{4 * n}], %k{n};" for n in range(140))
    start = ".reg .b64 %k; .reg .b32 %k<140>; .reg .b32 %t; mov.u32 %t, %tid.x; mad.wide.u32 %k, %t, 1024, %rd;"
    print(attribute(load(start + loads + long_body() + stores), LOCAL_SIZE))


def leave():
    run_long(load(long_body()))
    wait_for((GATES / "background-waits").exists)
    if os.fork() == 0:
        sys.exit()
    assert os.wait()[1] == 0


def when(condition, action):
    threading.Thread(target=lambda: (wait_for(condition), action()), daemon=True).start()


def notice():
    when(lambda: has_logged("precompile"), (GATES / "foreground").touch)
    assert [launch(load(f"st.global.b32 [%rd], {n};")) for n in range(2)] == [0, 0]


def terminal():
    screen, device = os.openpty()
    if os.fork() == 0:
        os.login_tty(device)
        os.execv(sys.executable, [sys.executable, __file__, "launch"])
    os.close(device)
    shown = b""
    while b"s in all]" not in shown:
        shown += os.read(screen, 1000)
    (GATES / "foreground").touch()
    while b"\x1b[K\x1b8" not in shown:
        shown += os.read(screen, 1000)
    assert os.wait()[1] == 0
    print(shown.decode())


def interrupt():
    function = load("ret;")
    when((GATES / "foreground-waits").exists, lambda: os.kill(os.getpid(), signal.SIGINT))
    try:
        launch(function)
    except KeyboardInterrupt:
        (GATES / "foreground").touch()
        print(launch(function))


def library():
    """As in PyTorch, a failed call raises an error with no Python code in between. Here that is a KeyError."""
    function = load("ret;")
    cuda.cuLaunchKernel.restype = {0: 0}.__getitem__
    when((GATES / "foreground-waits").exists, lambda: os.kill(os.getpid(), signal.SIGINT))
    try:
        launch(function)
    except KeyboardInterrupt:
        assert sys.version_info >= (3, 12) and sys.monitoring.get_tool(4) is None
        print("interrupted")


def own_handler():
    signal.signal(signal.SIGINT, lambda *_: print("handled"))
    when((GATES / "foreground-waits").exists, lambda: os.kill(os.getpid(), signal.SIGINT))
    when(lambda: has_logged("precompile"), (GATES / "foreground").touch)
    print(launch(load("ret;")))


if sys.argv[1] == "terminal":
    terminal()
    sys.exit()
signal.signal(signal.SIGINT, signal.default_int_handler)
call("cuInit", 0)
call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))
memory = make("cuMemAlloc_v2", ctypes.c_size_t(4 * WORDS))
if sys.argv[1] == "launch":
    assert launch(load("ret;")) == 0
else:
    globals()[sys.argv[1]]()
