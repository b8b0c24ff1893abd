//! Kernels that repeat one construct, to show how time grows with a kernel's size.

/// One construct, and how many of it the smaller kernel has.
pub struct Construct {
    pub name: &'static str,
    pub count: u32,
    /// The PTX of the construct with this number.
    text: fn(u32) -> String,
}

pub const KERNEL: &str = "repeated";

pub const CONSTRUCTS: [Construct; 4] = [
    Construct { name: "branches", count: 300, text: branch },
    Construct { name: "loads and stores", count: 300, text: load_and_store },
    Construct { name: "named barriers", count: 30, text: named_barrier },
    Construct { name: "spin locks", count: 20, text: spin_lock },
];

impl Construct {
    pub fn kernel(&self, count: u32) -> String {
        let body: String = (0..count).map(self.text).collect();
        format!(
            ".version 8.0\n.target sm_86\n.address_size 64\n.entry {KERNEL}(.param .u64 data) {{
            .reg .u64 base, own; .reg .u32 t, v, x; .reg .pred p;
            ld.param.u64 base, [data]; cvta.to.global.u64 base, base;
            mov.u32 t, %tid.x; mad.wide.u32 own, t, 4, base; ld.global.u32 v, [own];
            {body} st.global.u32 [own], v; }}\n"
        )
    }
}

fn branch(n: u32) -> String {
    let (bit, offset, factor, shift) = (1 << (n % 13), 4 * n, 2 * n + 3, n % 7 + 1);
    format!(
        "and.b32 x, v, {bit}; setp.eq.u32 p, x, 0; @p bra else{n};
        ld.global.u32 x, [own+{offset}]; mad.lo.u32 v, v, {factor}, x; st.global.u32 [own+65536], v; bra join{n};
        else{n}: shr.u32 x, v, {shift}; xor.b32 v, v, x; join{n}:\n"
    )
}

fn load_and_store(n: u32) -> String {
    let (from, to, factor) = (n * 37 % 1000 * 4, 8192 + 256 * n, n + 2);
    format!("ld.global.u32 x, [own+{from}]; mad.lo.u32 v, v, {factor}, x; st.global.u32 [own+{to}], v;\n")
}

fn named_barrier(n: u32) -> String {
    let (offset, barrier) = (4096 * (n + 1), n % 7 + 1);
    format!(
        "setp.ge.u32 p, t, 96; @p bra join{n};
        st.global.u32 [own+{offset}], v; bar.sync {barrier}, 96; ld.global.u32 x, [base+{offset}]; add.u32 v, v, x;
        join{n}: mad.lo.u32 v, v, 3, {n};\n"
    )
}

fn spin_lock(n: u32) -> String {
    let (lock, count) = (8192 + 8 * n, 8196 + 8 * n);
    format!(
        "wait{n}: atom.global.cas.b32 x, [base+{lock}], 0, 1; setp.ne.u32 p, x, 0; @p bra wait{n}; membar.gl;
        ld.global.u32 x, [base+{count}]; add.u32 v, v, x; st.global.u32 [base+{count}], v;
        membar.gl; atom.global.exch.b32 x, [base+{lock}], 0;\n"
    )
}
