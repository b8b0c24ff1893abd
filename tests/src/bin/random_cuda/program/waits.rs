//! Threads that wait for each other: locks and hand-overs. Also the retry loops that look like them.

use super::control::call;
use super::team::{Kind, Team};
use super::{Needs, Writer};

/// Code for the two words at the pointer `lock`, which start as zeros.
struct Lock {
    declarations: String,
    /// Sets `got`.
    attempt: String,
    release: String,
}

impl Writer {
    /// A read of a word that another thread changes.
    fn poll(&mut self, word: &str) -> String {
        match self.below(7) {
            0 => format!("atomicAdd(&{word}, 0)"),
            1 => format!("atomicOr(&{word}, 0)"),
            2 => format!("atomicCAS(&{word}, 0, 0)"),
            3 => format!("peek(&{word})"),
            _ => format!("fresh({word})"),
        }
    }

    /// Repeats `attempt` until it sets `got`, and then runs `then`.
    fn wait(&mut self, attempt: &str, then: &str) -> String {
        let (mut declarations, mut attempt) = ("bool got;\n".to_owned(), attempt.to_owned());
        match self.below(10) {
            0 if self.knows_index => {
                let flags = self.shared("flags", self.threads());
                attempt += &format!("\nfresh({flags}[t]) = got;\ngot = fresh({flags}[t]);");
            }
            1 => {
                declarations += "unsigned flag;\n";
                attempt += "\nput(&flag, got);\ngot = flag;";
            }
            2 => {
                declarations += "unsigned flags[4] = {};\n";
                attempt += "\nflags[DATA(2)] = got;\ngot = flags[DATA(1) + 1];";
            }
            3 => {
                declarations += "unsigned spins = 0;\n";
                attempt += "\ngot |= ++spins == 1u << 30;";
            }
            _ => {}
        }
        let pause = self.pick(&["", "", "", "__nanosleep(20);", "__threadfence_block();"]);
        if self.one_in(4) {
            return format!("{declarations}do {{\n{attempt}\nif (got) {{\n{then}\n}}\n}} while (!got);");
        }
        format!("{declarations}{}\n{then}", self.spell_loop(&attempt, "got", pause))
    }

    fn lock(&mut self) -> Lock {
        let swap = self.pick(&["atomicCAS", "atomicCAS", "swap_if"]);
        let clear = self.pick(&["atomicExch(lock, 0);", "fresh(*lock) = 0;"]);
        let increment = "atomicAdd(lock, 1);";
        let (seen, ticket) = ("unsigned seen = 0, was;", "const unsigned ticket = atomicAdd(lock + 1, 1);");
        let (declarations, attempt, release) = match self.below(if self.needs == Needs::LibraryHeaders {
            14
        } else {
            10
        }) {
            0 => ("", format!("got = {swap}(lock, 0, 1) == 0;"), clear),
            1 => ("", format!("got = {swap}(lock, DATA(0), t + 1) == DATA(0);"), clear),
            2 => ("", "got = atomicExch(lock, 1) == 0;".into(), clear),
            3 => ("", format!("got = {} == 0 && {swap}(lock, 0, 1) == 0;", self.poll("*lock")), clear),
            4 => ("", "got = !(atomicOr(lock, 4) & 4);".into(), "atomicAnd(lock, ~4u);"),
            5 => (ticket, format!("got = {} == ticket;", self.poll("*lock")), increment),
            6 => (ticket, format!("got = {swap}(lock, ticket, ~0u) == ticket;"), "atomicExch(lock, ticket + 1);"),
            // The lowest bit locks, and the others count versions.
            7 => {
                (seen, format!("was = seen & ~1u;\nseen = {swap}(lock, was, was | 1);\ngot = seen == was;"), increment)
            }
            8 => (seen, format!("was = seen;\nseen = {swap}(lock, was, was | 1);\ngot = seen == was && !was;"), clear),
            // A semaphore, which counts the permits that are out.
            9 => (
                seen,
                format!(
                    "was = seen;\nseen = {swap}(lock, was, min(was + 1, DATA(1)));\ngot = seen == was && was < DATA(1);"
                ),
                "atomicSub(lock, 1);",
            ),
            _ => (
                "cuda::atomic_ref<unsigned, cuda::thread_scope_device> word(*lock);\nunsigned expected;",
                "expected = 0;\ngot = word.compare_exchange_weak(expected, 1, cuda::memory_order_acquire);".into(),
                "word.store(0, cuda::memory_order_release);",
            ),
        };
        Lock { declarations: declarations.into(), attempt, release: format!("__threadfence();\n{release}") }
    }

    /// Declares `lock`, and the `sum` that it protects, for one of `buckets` that `key` chooses.
    fn place_lock(&mut self, buckets: u32, key: &str) -> String {
        let (bucket, sums) = (format!("{key} % {buckets}"), self.new_sums(2 * buckets));
        let (lock, sum) = if self.one_in(2) {
            let locks = self.cleared_shared("locks", 2 * buckets);
            (format!("{locks}[{bucket} * 2]"), format!("SUM({sums} + {bucket} * 2 + blockIdx.x)"))
        } else {
            (format!("WORD({} + {bucket} * 2)", self.new_words(2 * buckets)), format!("SUM({sums} + {bucket})"))
        };
        format!("unsigned *const lock = &{lock}, &sum = {sum};")
    }

    pub(super) fn lock_for_each_thread(&mut self) -> String {
        let buckets = self.pick(&[1, 1, 3, 8]);
        let (place, Lock { declarations, attempt, release }) = (self.place_lock(buckets, "v / 64"), self.lock());
        let update = "__threadfence();\nfresh(sum) = fresh(sum) + v;";
        let alone = Team::alone();
        let text = match self.below(6) {
            // A function takes the lock, and its caller gives it back.
            0 | 1 if !declarations.contains("ticket") && !declarations.contains("word") => {
                let (function, wait) = (self.name("acquire"), self.wait(&attempt, ""));
                let prologue = self.prologue();
                self.declarations += &format!(
                    "__device__ __noinline__ void {function}(unsigned *memory, unsigned *lock) {{
                     {prologue}\n{declarations}\n{wait}\n}}\n"
                );
                format!("{place}\n{function}(memory, lock);\n{update}\n{release}")
            }
            form => {
                let text = format!("{place}\n{declarations}\n{}", self.wait(&attempt, &format!("{update}\n{release}")));
                if form == 2 { call(&self.function("__noinline__", &alone, |_, _, _| text), &alone, "0") } else { text }
            }
        };
        // Contention costs its square.
        let rarity = if self.repeats > 3 { 8 } else { self.pick(&[1, 2, 4]) };
        format!("if (v % {rarity} == 0) {{\n{text}\n}}")
    }

    /// The leader takes a lock, and all of the team work under it.
    pub(super) fn lock_for_team(&mut self, team: &Team) -> String {
        let ((declare_leader, leader), sync) = (self.leader(team), team.sync());
        let (place, Lock { declarations, attempt, release }) = (self.place_lock(1, "0"), self.lock());
        let acquire = if self.one_in(2) {
            format!("if ({leader}) {{\n{}\n}}", self.wait(&attempt, ""))
        } else {
            let head = format!("got = false;\nif ({leader}) {{\n{attempt}\n}}\ngot = {};", self.any(team, "got"));
            format!("bool got;\n{}", self.spell_loop(&head, "got", ""))
        };
        // Only the leader may draw a ticket.
        let declarations = declarations.replace("atomicAdd", &format!("!({leader}) ? 0 : atomicAdd"));
        format!(
            "{declare_leader}\n{place}\n{declarations}\n{acquire}
             __threadfence();\n{sync}
             atomicAdd(&sum, v);\n__threadfence();\n{sync}
             if ({leader}) {{\nfresh(sum) = fresh(sum) + 1;\n{release}\n}}"
        )
    }

    /// A value passes from thread to thread, each of which waits for its turn.
    pub(super) fn hand_over(&mut self, team: &Team) -> String {
        let ((declare_leader, leader), sync) = (self.leader(team), team.sync());
        let (turn, carried) = (self.cell("turn", team), self.cell("carried", team));
        let (players, rank, count) = if team.kind == Kind::Block && self.live > 32 && !self.one_in(3) {
            ("lane == 0".to_owned(), "warp", self.live.div_ceil(32).to_string())
        } else {
            let only_one_warp = if team.kind == Kind::Block { " && warp == 0" } else { "" };
            let rarity = if self.repeats > 3 { 6 } else { self.pick(&[1, 3]) };
            (
                format!("v % {rarity} == 0{only_one_warp}"),
                "__popc(players & (1u << lane) - 1)",
                "__popc(players)".into(),
            )
        };
        let rank = if self.one_in(2) { rank.into() } else { format!("{count} - 1 - {rank}") };
        let pass = format!(
            "__threadfence_block();
             v = mix(v, fresh({carried}));
             fresh({carried}) = v;
             __threadfence_block();
             {}",
            self.pick(&[format!("fresh({turn}) = rank + 1;"), format!("atomicAdd(&{turn}, 1);")])
        );
        let attempt = format!("got = {} == rank;", self.poll(&turn));
        let wait = self.wait(&attempt, &pass);
        let play = match self.below(3) {
            0 => format!("if (rank != 0) {{\n{wait}\n}} else {{\n{pass}\n}}"),
            1 => format!("if (rank == 0) {{\n{pass}\n}} else {{\n{wait}\n}}"),
            _ => wait,
        };
        format!(
            "{declare_leader}
             if ({leader}) {turn} = {carried} = 0;
             {sync}
             const bool plays = {players};
             const unsigned players = __ballot_sync({}, plays), rank = {rank};
             if (plays) {{\n{play}\n}}
             {}",
            team.mask,
            self.sync_before_reuse(team)
        )
    }

    /// The thread that claims a cell of a table computes it from earlier ones, and the others wait for that.
    pub(super) fn memoised_recursion(&mut self) -> String {
        const CELLS: u32 = 8;
        let (alone, first) = (Team::alone(), self.new_words(2 * CELLS));
        let (state, value) = (format!("WORD({first} + n)"), format!("fresh(WORD({} + n))", first + CELLS));
        let function = self.function("__noinline__", &alone, |writer, _, name| {
            let attempt = format!("got = {} == 2;", writer.poll(&state));
            format!(
                "if (n < 2) return n + 1;
                 if (atomicCAS(&{state}, 0, 1) == 0) {{
                 {value} = mix({name}(memory, 0, 0, 0, n - 1), {name}(memory, 0, 0, 0, n / 2));
                 __threadfence();
                 atomicExch(&{state}, 2);
                 }} else {{\n{}\n}}
                 v = {value};",
                writer.wait(&attempt, "__threadfence();")
            )
        });
        format!("v = mix(v, {function}(memory, 0, 0, 0, v % {CELLS}));")
    }

    /// An atomic update by compare-and-swap, in which some thread always succeeds.
    pub(super) fn retry(&mut self) -> String {
        let (sums, swap) = (self.new_sums(4), self.pick(&["atomicCAS", "atomicCAS", "swap_if"]));
        let update = self.pick(&["was + v", "max(was, v)", "was ^ v", "(was + 1) * (v | 1) - 1"]);
        let head = format!("was = seen;\nseen = {swap}(word, was, {update});");
        format!(
            "if (v % 4 == 0) {{\nunsigned *word = &SUM({sums} + v / 4 % 4), seen = fresh(*word), was;\n{}\n}}",
            self.spell_loop(&head, "seen == was", "")
        )
    }
}
