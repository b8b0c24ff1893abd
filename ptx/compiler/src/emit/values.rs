//! Arithmetic, comparison and conversion, with LLVM's meaning and none of its `nsw`, `nuw` or `exact` promises.
//!
//! Operations apply lane by lane to vectors. A second operand may be a Rust number, which takes the first's type.

use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicValue, BasicValueEnum, FastMathFlags, InstructionOpcode as Opcode};
use inkwell::{FloatPredicate, IntPredicate};

use super::{Emitter, I32, Type, Value, built};

/// A value, or a number that can become a constant of the type that is wanted.
pub trait Term<'c>: Copy {
    fn value(self, e: &Emitter<'c>, ty: Type) -> Value<'c>;
}

impl<'c> Term<'c> for Value<'c> {
    fn value(self, _: &Emitter<'c>, _: Type) -> Value<'c> {
        self
    }
}

impl<'c> Term<'c> for f64 {
    fn value(self, e: &Emitter<'c>, ty: Type) -> Value<'c> {
        e.splat(Value(e.llvm_type(ty.element()).into_float_type().const_float(self).into()), ty.lanes())
    }
}

impl<'c> Term<'c> for i128 {
    fn value(self, e: &Emitter<'c>, ty: Type) -> Value<'c> {
        match e.llvm_type(ty.element()) {
            BasicTypeEnum::IntType(element) => {
                let words = [self as u64, (self >> 64) as u64];
                e.splat(Value(element.const_int_arbitrary_precision(&words).into()), ty.lanes())
            }
            _ => (self as f64).value(e, ty),
        }
    }
}

macro_rules! integer_terms {
    ($($ty:ty),+) => {$(
        impl<'c> Term<'c> for $ty {
            fn value(self, e: &Emitter<'c>, ty: Type) -> Value<'c> {
                i128::from(self).value(e, ty)
            }
        }
    )+};
}

integer_terms!(bool, i32, u32, i64, u64);

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident: $opcode:ident,)+) => {$(
        $(#[$doc])*
        pub fn $name(&self, a: Value<'c>, b: impl Term<'c>) -> Value<'c> {
            Value(built(self.builder.build_binop(Opcode::$opcode, a.0, b.value(self, a.ty()).0, "")))
        }
    )+};
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $name:ident: $predicate:ident,)+) => {$(
        $(#[$doc])*
        pub fn $name(&self, a: Value<'c>, b: impl Term<'c>) -> Value<'c> {
            self.icmp(IntPredicate::$predicate, a, b)
        }
    )+};
}

macro_rules! casts {
    ($($(#[$doc:meta])* $name:ident: $opcode:ident,)+) => {$(
        $(#[$doc])*
        pub fn $name(&self, value: Value<'c>, ty: impl Into<Type>) -> Value<'c> {
            self.cast(Opcode::$opcode, value, ty.into())
        }
    )+};
}

impl<'c> Emitter<'c> {
    /// A number as a value of `ty`, in every lane. An integer is cut to fit; for a float type it is not its bits.
    pub fn constant(&self, ty: impl Into<Type>, number: impl Term<'c>) -> Value<'c> {
        number.value(self, ty.into())
    }

    /// The value of `ty` that has these bits in every lane.
    pub fn constant_bits(&self, ty: impl Into<Type>, bits: u64) -> Value<'c> {
        let ty = ty.into();
        self.bitcast(self.constant(ty.as_integers(), bits), ty)
    }

    pub fn zero(&self, ty: impl Into<Type>) -> Value<'c> {
        Value(self.llvm_type(ty.into()).const_zero())
    }

    /// LLVM's poison, for a place that is never read.
    pub fn undefined(&self, ty: impl Into<Type>) -> Value<'c> {
        let ty = ty.into();
        self.bitcast(Value(self.llvm_type(Type::integer(ty.bits())).into_int_type().get_poison().into()), ty)
    }

    binary! {
        add: Add,
        sub: Sub,
        mul: Mul,
        /// Undefined behaviour for a divisor of zero, as are the next three.
        udiv: UDiv,
        urem: URem,
        sdiv: SDiv,
        srem: SRem,
        and: And,
        or: Or,
        xor: Xor,
        /// Poison for a count that reaches the width, as are the next two.
        shl: Shl,
        lshr: LShr,
        ashr: AShr,
        fadd: FAdd,
        fsub: FSub,
        fmul: FMul,
        fdiv: FDiv,
    }

    comparisons! {
        eq: EQ,
        ne: NE,
        ult: ULT,
        ugt: UGT,
        uge: UGE,
        slt: SLT,
        sgt: SGT,
    }

    casts! {
        /// Like every cast, this does nothing to a value that has the type already.
        bitcast: BitCast,
        trunc: Trunc,
        zext: ZExt,
        sext: SExt,
        fpext: FPExt,
        fptrunc: FPTrunc,
        sitofp: SIToFP,
        uitofp: UIToFP,
    }

    pub fn not(&self, value: Value<'c>) -> Value<'c> {
        self.xor(value, -1)
    }

    pub fn neg(&self, value: Value<'c>) -> Value<'c> {
        self.sub(self.zero(value.ty()), value)
    }

    pub fn fneg(&self, value: Value<'c>) -> Value<'c> {
        Value(match value.0 {
            BasicValueEnum::VectorValue(value) => built(self.builder.build_float_neg(value, "")).into(),
            value => built(self.builder.build_float_neg(value.into_float_value(), "")).into(),
        })
    }

    /// Grants LLVM liberties, such as contraction, with the float operation that has just made `value`.
    pub fn relax(&self, value: Value<'c>, flags: FastMathFlags) -> Value<'c> {
        if let Some(instruction) = value.0.as_instruction_value() {
            built(instruction.set_fast_math_flags(flags));
        }
        value
    }

    pub fn icmp(&self, predicate: IntPredicate, a: Value<'c>, b: impl Term<'c>) -> Value<'c> {
        let (builder, b) = (&self.builder, b.value(self, a.ty()).0);
        Value(match a.0 {
            BasicValueEnum::VectorValue(a) => {
                built(builder.build_int_compare(predicate, a, b.into_vector_value(), "")).into()
            }
            a => built(builder.build_int_compare(predicate, a.into_int_value(), b.into_int_value(), "")).into(),
        })
    }

    pub fn fcmp(&self, predicate: FloatPredicate, a: Value<'c>, b: impl Term<'c>) -> Value<'c> {
        let (builder, b) = (&self.builder, b.value(self, a.ty()).0);
        Value(match a.0 {
            BasicValueEnum::VectorValue(a) => {
                built(builder.build_float_compare(predicate, a, b.into_vector_value(), "")).into()
            }
            a => built(builder.build_float_compare(predicate, a.into_float_value(), b.into_float_value(), "")).into(),
        })
    }

    pub fn select(&self, condition: Value<'c>, then: Value<'c>, otherwise: impl Term<'c>) -> Value<'c> {
        let otherwise = otherwise.value(self, then.ty()).0;
        Value(built(match condition.0 {
            BasicValueEnum::VectorValue(condition) => self.builder.build_select(condition, then.0, otherwise, ""),
            condition => self.builder.build_select(condition.into_int_value(), then.0, otherwise, ""),
        }))
    }

    pub fn cast(&self, opcode: Opcode, value: Value<'c>, ty: Type) -> Value<'c> {
        if value.0.get_type() == self.llvm_type(ty) {
            return value;
        }
        Value(built(self.builder.build_cast(opcode, value.0, self.llvm_type(ty), "")))
    }

    /// Cuts or extends an integer.
    pub fn resize(&self, value: Value<'c>, ty: impl Into<Type>, signed: bool) -> Value<'c> {
        match ty.into() {
            ty if ty.bits() < value.bits() => self.trunc(value, ty),
            ty if signed => self.sext(value, ty),
            ty => self.zext(value, ty),
        }
    }

    /// All of a value's bits as one integer.
    pub fn to_bits(&self, value: Value<'c>) -> Value<'c> {
        self.bitcast(value, Type::integer(value.bits()))
    }

    /// The values as a vector, the first in the lowest bits; a single value stays as it is.
    pub fn pack(&self, elements: &[Value<'c>]) -> Value<'c> {
        if let [only] = elements {
            return *only;
        }
        let empty = self.llvm_type(elements[0].ty().vector(elements.len() as u32)).into_vector_type().get_poison();
        let vector = (0u32..).zip(elements).fold(empty, |vector, (lane, element)| {
            built(self.builder.build_insert_element(vector, element.0, self.constant(I32, lane).0.into_int_value(), ""))
        });
        Value(vector.into())
    }

    /// The lanes of a vector; a scalar is its own only lane.
    pub fn unpack(&self, vector: Value<'c>) -> Vec<Value<'c>> {
        (0..vector.ty().lanes()).map(|lane| self.extract(vector, lane)).collect()
    }

    pub fn extract(&self, vector: Value<'c>, lane: impl Term<'c>) -> Value<'c> {
        let BasicValueEnum::VectorValue(lanes) = vector.0 else { return vector };
        Value(built(self.builder.build_extract_element(lanes, lane.value(self, I32).0.into_int_value(), "")))
    }

    pub fn splat(&self, value: Value<'c>, lanes: u32) -> Value<'c> {
        self.pack(&vec![value; lanes as usize])
    }
}
