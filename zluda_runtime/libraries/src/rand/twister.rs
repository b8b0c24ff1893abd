//! MT19937, as 8,192 twisters whose sequences start 2^2048 values apart. NVIDIA's manual says 2^1000, but its library's
//! values say otherwise.

use std::sync::LazyLock;

use rocm_libraries::Queue;

use super::distribution::{Distribution, Lookup};
use super::{KERNELS, polynomial};
use crate::driver;
use crate::module::{Shape, covering};
use crate::owned::Buffer;
use crate::prelude::*;

const TWISTERS: usize = 8192;
const STATE_WORDS: usize = 624;
/// How many values the states give before each must be twisted again.
const ROUND: usize = TWISTERS * STATE_WORDS;

/// Member n jumps over two to the n twisters.
static JUMPS: LazyLock<Vec<Vec<u64>>> =
    LazyLock::new(|| polynomial::jumps().skip(2048).take(TWISTERS.ilog2() as usize).collect());

pub struct Twister {
    states: Buffer,
    seed: u64,
    /// How many values of this round have been given. `None` until the states are made.
    used: Option<usize>,
}

#[repr(C)]
struct Twist {
    states: *mut c_void,
    polynomial: *const u64,
    known: u32,
    seed: u32,
}

fn block_for_each(twisters: usize) -> Shape {
    [[twisters as u32, 1, 1], [STATE_WORDS as u32 / 3, 1, 1]]
}

impl Twister {
    pub fn new() -> Result<Self> {
        Ok(Self { states: Buffer::new(ROUND * size_of::<u32>())?, seed: 0, used: None })
    }

    pub fn set_seed(&mut self, seed: u64) {
        self.used.take_if(|_| seed != self.seed);
        self.seed = seed;
    }

    /// Each jump doubles the number of twisters that have a state.
    pub fn restart(&mut self, stream: CUstream) -> Result {
        let twist =
            Twist { states: self.states.address(), polynomial: std::ptr::null(), known: 0, seed: self.seed as u32 };
        // SAFETY: there is room for every state, and each polynomial is whole.
        let work = move |queue: &mut Queue, target: &_| unsafe {
            KERNELS.launch(target, "carmine_rand_mt19937_seed", [[1; 3]; 2], &twist)?;
            JUMPS.iter().enumerate().try_for_each(|(level, jump)| {
                let twist = Twist { polynomial: queue.upload(jump)?, known: 1 << level, ..twist };
                KERNELS.launch(target, "carmine_rand_mt19937_jump", block_for_each(1 << level), &twist)
            })
        };
        driver::enqueue(stream, false, Box::new(work)).map(|()| self.used = Some(0))
    }

    /// # Safety
    /// There must be room for the values on the GPU.
    pub unsafe fn generate(
        &mut self,
        stream: CUstream,
        distribution: Distribution,
        values: *mut c_void,
        count: usize,
    ) -> Result {
        if self.used.is_none() {
            self.restart(stream)?;
        }
        let (start, states) = (self.used.unwrap_or(0), self.states.address());
        let kernel = distribution.kernel("mt19937");
        let work = move |queue: &mut Queue, target: &_| {
            let mut done = 0;
            while done < count {
                let position = (start + done) % ROUND;
                let share = (count - done).min(ROUND - position);
                let values = values.wrapping_byte_add(done * distribution.value_size());
                let request = distribution.request(values, share, queue)?;
                let twist = Twist { states, polynomial: std::ptr::null(), known: 0, seed: 0 };
                let lookup = Lookup { request, table: states, position: position as u64, points: 0 };
                // SAFETY: the caller's promise, and the share lies within the round.
                unsafe {
                    if position == 0 {
                        KERNELS.launch(target, "carmine_rand_mt19937_twist", block_for_each(TWISTERS), &twist)?;
                    }
                    KERNELS.launch(target, &kernel, covering(share), &lookup)?;
                }
                done += share;
            }
            Ok(())
        };
        driver::enqueue(stream, false, Box::new(work)).map(|()| self.used = Some((start + count) % ROUND))
    }
}
