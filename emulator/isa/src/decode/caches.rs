//! The cache bits of memory instructions, and the instructions that empty caches or write them back.
//!
//! The meanings are those of the memory model in LLVM's "User Guide for AMDGPU Backend".

use super::Decoder;
use crate::{CacheAction, Control, Kind, Scope};

impl Decoder {
    /// Before gfx12, an atomic uses the first of the bits to ask for a result instead.
    pub(super) fn scope(&self) -> Scope {
        let (is_scalar, is_buffer) = (self.mnemonic.starts_with("s_"), self.mnemonic.starts_with("buffer_"));
        let glc = self.bit(if is_buffer || self.arch.major() == 11 { 14 } else { 16 });
        let (passes_unit, passes_cluster) = match self.arch.major() {
            9 if self.arch.has_dies() && !is_scalar => {
                let sc1 = self.bit(if is_buffer { 15 } else { 25 });
                (sc1, sc1)
            }
            9 | 11 => (glc, glc),
            10 if is_scalar => (glc, self.bit(14)),
            10 => (glc, self.bit(if is_buffer { 15 } else { 12 })),
            _ => {
                let scope = if is_scalar { self.field(22, 21) } else { self.field(51, 50) };
                (scope >= 1, scope >= 2)
            }
        };
        match (passes_unit, passes_cluster) {
            (false, _) => Scope::Unit,
            (true, false) => Scope::Cluster,
            (true, true) => Scope::Device,
        }
    }

    pub(super) fn fence(&self, counted: bool) -> Kind {
        let (nothing, scope) = (CacheAction::default(), self.scope());
        let empties = |empties_unit, empties_cluster| CacheAction { empties_unit, empties_cluster, ..nothing };
        let action = match self.mnemonic {
            "s_dcache_inv" | "s_dcache_inv_vol" => CacheAction { empties_scalar: true, ..nothing },
            "buffer_gl0_inv" => empties(true, false),
            "buffer_gl1_inv" | "s_gl1_inv" => empties(false, true),
            "buffer_wbinvl1" | "buffer_wbinvl1_vol" => empties(true, true),
            // The bit is sc0, which stands for a work-group that is split over compute units.
            "buffer_inv" => empties(self.bit(14) || scope == Scope::Device, scope == Scope::Device),
            "global_inv" | "global_wbinv" => empties(scope > Scope::Unit, scope == Scope::Device),
            "buffer_wbl2" => CacheAction { writes_back: self.arch.has_dies() && scope == Scope::Device, ..nothing },
            _ => nothing,
        };
        Kind::Control(Control::Fence { counted, action })
    }
}
