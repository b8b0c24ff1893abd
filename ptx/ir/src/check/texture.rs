//! The handles and coordinates of textures and surfaces.

use ptx_abi::CompileError;
use ptx_parser::ScalarType::{self, U32};
use ptx_parser::instruction::texture::Geometry;

use super::Checker;
use crate::{Base, Operand, Result, Storage};

impl Checker<'_> {
    pub(super) fn place(&self, operand: &Operand, geometry: Geometry, ty: ScalarType) -> Result<()> {
        let (handle, mut axes) = match operand {
            Operand::Tuple(parts) if parts.len() == 2 => (&parts[0], parts[1].elements()),
            Operand::Tuple(parts) if parts.len() == 3 => {
                return Err(CompileError::unsupported("has a separate sampler, which only OpenCL supports"));
            }
            _ => return Err(CompileError::invalid("needs a handle and coordinates in brackets")),
        };
        if geometry.is_layered()
            && let Some(layer) = axes.split_off_first()
        {
            self.read(layer, U32)?;
        }
        self.handle(handle).and_then(|()| self.axes(axes, geometry, ty))
    }

    pub(super) fn axes(&self, operands: &[Operand], geometry: Geometry, ty: ScalarType) -> Result<()> {
        let too_few = || CompileError::invalid(format!("has too few coordinates for `{geometry}`"));
        operands.get(..geometry.axes()).ok_or_else(too_few)?.iter().try_for_each(|axis| self.read(axis, ty))
    }

    pub(super) fn handle(&self, operand: &Operand) -> Result<()> {
        match operand.as_base() {
            Some(Base::Register(register)) => self.holds(register, U32),
            Some(Base::Variable(id)) if matches!(self.program.variables[id].storage, Storage::Reference(_)) => Ok(()),
            _ => Err(CompileError::invalid("needs a texture, a surface, or a register with a handle")),
        }
    }
}
