//! A test case, after `for` lines and alternatives have been expanded: one kernel and one launch.

use carmine_tests::digest;

use crate::inputs::Domain;
use crate::types::Type;

pub struct Case {
    pub name: String,
    pub version: String,
    pub target: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub inputs: Vec<Input>,
    /// Values of every input, for the first threads.
    pub rows: Vec<Vec<u64>>,
    pub outputs: Vec<Output>,
    pub buffers: Vec<Buffer>,
    pub module: String,
    pub body: String,
}

/// A register that each thread loads.
pub struct Input {
    pub name: String,
    pub ty: Type,
    pub domain: Domain,
}

/// A register that each thread stores.
pub struct Output {
    /// A register of the body, or the text of a form that writes `%d`.
    pub name: String,
    pub is_form: bool,
    pub ty: Type,
    pub rule: Rule,
}

/// An array in global memory.
pub struct Buffer {
    pub name: String,
    pub ty: Type,
    pub length: usize,
    pub domain: Domain,
    /// `None` if the kernel must leave the array alone.
    pub rule: Option<Rule>,
}

/// How results may differ from the recording. By default, only in the bits of a NaN.
#[derive(Clone, Copy, Default)]
pub struct Rule {
    pub exact_nan: bool,
    pub ulps: u64,
    pub absolute: f64,
    pub sorted: bool,
    /// Only a hash of the values is recorded.
    pub digest: bool,
    /// The result may be another with constant operands.
    pub loaded_only: bool,
}

impl Case {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: "8.5".to_owned(),
            target: "sm_86".to_owned(),
            grid: [1; 3],
            block: [64, 1, 1],
            shared_bytes: 0,
            inputs: Vec::new(),
            rows: Vec::new(),
            outputs: Vec::new(),
            buffers: Vec::new(),
            module: String::new(),
            body: String::new(),
        }
    }

    pub fn threads(&self) -> usize {
        self.grid.iter().chain(&self.block).map(|&extent| extent as usize).product()
    }
}

impl Rule {
    /// Puts values in the shape in which they are recorded and compared.
    pub fn arrange(self, values: &[u64]) -> Vec<u64> {
        let mut values = values.to_vec();
        if self.sorted {
            values.sort_unstable();
        }
        if self.digest { vec![digest(values.iter().flat_map(|value| value.to_le_bytes()))] } else { values }
    }
}
