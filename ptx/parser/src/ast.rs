//! The syntax tree of a module. Debug directives (`.file`, `.loc`, `.section`) are checked and left out.

use std::fmt;

use crate::keyword::keywords;
use crate::{Op, Operand, StateSpace, Variable};

/// A place in the text; both numbers start at 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}, column {}", self.line, self.column)
    }
}

/// One unit of PTX.
#[derive(Clone, Debug, PartialEq)]
pub struct Module<'a> {
    pub header: Header,
    /// In the order of the text. A name may be declared several times before or after it is defined.
    pub items: Vec<Item<'a>>,
}

/// What `.version`, `.target` and `.address_size` say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// Major and minor.
    pub version: (u32, u32),
    /// 86 for `sm_86` or `compute_86`, 90 for `sm_90a`.
    pub architecture: u32,
    /// `texmode_independent`: samplers are declared apart from textures.
    pub independent_textures: bool,
    /// 32 or 64.
    pub address_bits: u32,
}

/// A declaration at module level.
#[derive(Clone, Debug, PartialEq)]
pub enum Item<'a> {
    Variable(Variable<'a>),
    Function(Function<'a>),
    /// `.alias name, target;` defines the declared function `name` as `target`.
    Alias {
        name: &'a str,
        target: &'a str,
        location: Location,
    },
}

keywords! {
    /// How a name is shared between units. A name with no linkage is private to its unit.
    pub enum Linkage {
        Extern = "extern",
        Visible = "visible",
        Weak = "weak",
        Common = "common",
    }

    pub enum FunctionKind {
        Kernel = "entry",
        Device = "func",
    }
}

/// A kernel or device function.
#[derive(Clone, Debug, PartialEq)]
pub struct Function<'a> {
    pub kind: FunctionKind,
    pub linkage: Option<Linkage>,
    pub name: &'a str,
    pub signature: Signature<'a>,
    pub tuning: Tuning,
    /// `None` in a declaration.
    pub body: Option<Vec<Statement<'a>>>,
    pub location: Location,
}

impl<'a> Function<'a> {
    /// The `.global` and `.const` variables that its body declares, in the order of the text.
    pub fn static_variables(&self) -> Vec<&Variable<'a>> {
        fn of<'s, 'a>(statement: &'s Statement<'a>) -> Vec<&'s Variable<'a>> {
            match statement {
                Statement::Variable(it) if matches!(it.space, StateSpace::Global | StateSpace::Const) => vec![it],
                Statement::Block(statements) => statements.iter().flat_map(of).collect(),
                _ => Vec::new(),
            }
        }
        self.body.iter().flatten().flat_map(of).collect()
    }
}

/// What a function takes and returns, each in `.param` or `.reg` space.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signature<'a> {
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub no_return: bool,
}

/// The directives between a kernel's parameters and its body. Dimensions that were left out are 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// `.maxntid`
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_threads: Option<[u32; 3]>,
    /// `.minnctapersm`, a hint about NVIDIA's registers that the compiler ignores.
    pub min_blocks: Option<u32>,
    /// `.maxnreg`, another such hint.
    pub max_registers: Option<u32>,
    /// `.reqnctapercluster`
    pub required_cluster: Option<[u32; 3]>,
    /// `.explicitcluster` or `.blocksareclusters`: the kernel only runs in a cluster launch.
    pub explicit_cluster: bool,
}

/// A part of a function's body. A name is visible from its declaration to the end of its block; a label, in the whole
/// of its block.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement<'a> {
    Instruction(Instruction<'a>),
    Label(&'a str, Location),
    Variable(Box<Variable<'a>>),
    Block(Vec<Statement<'a>>),
    /// `name: .callprototype ...;`
    Prototype {
        name: &'a str,
        signature: Signature<'a>,
        location: Location,
    },
    /// `name: .calltargets f, g;`
    CallTargets {
        name: &'a str,
        targets: Vec<&'a str>,
        location: Location,
    },
    /// `name: .branchtargets a, b;`, with ranges such as `L<3>` written out.
    BranchTargets {
        name: &'a str,
        targets: Vec<String>,
        location: Location,
    },
    /// One string of a `.pragma`, without its quotes.
    Pragma(&'a str),
}

/// `@p opcode.modifiers operands;`
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction<'a> {
    pub guard: Option<Guard<'a>>,
    pub op: Op,
    /// The opcode and modifiers as written, for messages.
    pub mnemonic: &'a str,
    pub operands: Vec<Operand<'a>>,
    pub location: Location,
}

/// `@p` or `@!p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard<'a> {
    pub predicate: &'a str,
    pub negated: bool,
}
