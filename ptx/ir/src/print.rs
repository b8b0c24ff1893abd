//! The IR as text, for people: `carmine compile --emit ir`. Registers are `%n`, variables `@n` and blocks `bn`.

use std::fmt::{self, Display, Formatter};

use ptx_parser::Immediate;

use crate::{Action, Address, Base, Callee, Function, Operand, Program, Terminator};

impl Display for Program {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        for (id, variable) in self.variables.iter() {
            let (space, size, alignment) = (variable.storage.space(), variable.size, variable.alignment);
            writeln!(formatter, "@{id:?} = {space} {}, {size} bytes aligned to {alignment}", variable.name)?;
        }
        self.functions.values().try_for_each(|function| self.print_function(function, formatter))
    }
}

impl Program {
    fn print_function(&self, function: &Function, formatter: &mut Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "\n{}({}) -> ({})", function.name, List(&function.parameters), List(&function.results))?;
        for (id, register) in function.registers.iter() {
            writeln!(formatter, "    %{id:?}: {}", register.ty)?;
        }
        for id in function.reverse_postorder() {
            writeln!(formatter, "  b{id:?}:")?;
            for instruction in &function.blocks[id].instructions {
                writeln!(formatter, "    {:<72} // line {}", self.describe(&instruction.action), instruction.line)?;
            }
            writeln!(formatter, "    {}", function.blocks[id].terminator)?;
        }
        Ok(())
    }

    fn describe(&self, action: &Action) -> String {
        match action {
            Action::Ptx { signature, operands, .. } => format!("{} {}", signature.mnemonic, List(operands)),
            Action::Call { callee, results, arguments } => {
                let name = match callee {
                    Callee::Function(callee) => self.functions[*callee].name.clone(),
                    Callee::System(call) => format!("{call:?}"),
                };
                format!("call {name}({}) -> ({})", List(arguments), List(results))
            }
            Action::Copy { to, from } => format!("copy {to}, {from}"),
            Action::Fragment(step) => format!("{:?}({}) -> ({})", step.op, List(&step.arguments), List(&step.results)),
            Action::Fetch(fetch) => format!("Fetch({}) -> ({})", List(&fetch.arguments), List(&fetch.results)),
            Action::Step(step) => format!("{:?}({}) -> ({})", step.kind, List(&step.arguments), List(&step.results)),
        }
    }
}

impl Display for Terminator {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Jump(target) => write!(formatter, "jump b{target:?}"),
            Self::Branch { condition, then, otherwise } => {
                write!(formatter, "branch %{condition:?}, b{then:?}, b{otherwise:?}")
            }
            Self::Switch { value, cases, default } => {
                write!(formatter, "switch %{value:?}")?;
                cases.iter().try_for_each(|(case, target)| write!(formatter, ", {case:#x}: b{target:?}"))?;
                write!(formatter, ", b{default:?}")
            }
            Self::Return => formatter.write_str("return"),
            Self::Exit => formatter.write_str("exit"),
            Self::Trap(fault) => write!(formatter, "trap {fault:?}"),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(register) => write!(formatter, "%{register:?}"),
            Self::Immediate(Immediate::Signed(value)) => value.fmt(formatter),
            Self::Immediate(Immediate::Unsigned(value)) => write!(formatter, "{value:#x}"),
            Self::Immediate(Immediate::F32(bits)) => write!(formatter, "0f{bits:08X}"),
            Self::Immediate(Immediate::F64(bits)) => write!(formatter, "0d{bits:016X}"),
            Self::Special(register) => write!(formatter, "{register:?}"),
            Self::Not(register) => write!(formatter, "!%{register:?}"),
            Self::Minus(inner) => write!(formatter, "-{inner}"),
            Self::Selected(register, selector) => write!(formatter, "%{register:?}.{selector:?}"),
            Self::Sink => formatter.write_str("_"),
            Self::Pair(pair) => write!(formatter, "{}|{}", pair[0], pair[1]),
            Self::Vector(elements) => write!(formatter, "{{{}}}", List(elements)),
            Self::AddressOf(address) => address.fmt(formatter),
            Self::Memory(address) => write!(formatter, "[{address}]"),
            Self::Tuple(parts) => write!(formatter, "[{}]", List(parts)),
        }
    }
}

impl Display for Address {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match self.base {
            Base::Zero => formatter.write_str("0"),
            Base::Register(register) => write!(formatter, "%{register:?}"),
            Base::Variable(variable) => write!(formatter, "@{variable:?}"),
            Base::Element(variable, index) => write!(formatter, "@{variable:?}[%{index:?}]"),
        }?;
        if self.offset == 0 { Ok(()) } else { write!(formatter, "{:+}", self.offset) }
    }
}

struct List<'a>(&'a [Operand]);

impl Display for List<'_> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.iter().map(Operand::to_string).collect::<Vec<_>>().join(", "))
    }
}
