//! Texture reads and queries.

use super::{DecodeError, Decoded, Modifiers, ensure};
use crate::OpaqueType;
use crate::ScalarType::{self, B32, F16, F16x2, F32, S32, U32};
use crate::keyword::keywords;

pub const OPCODES: &[&str] = &["tex", "tld4", "txq", "istypep"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureOp {
    /// `tex d{|p}, [texture, coordinates]{, level or gradients}{, offsets}{, depth}`, or `tld4`.
    Read(Read),
    /// `txq d, [texture]{, level}`
    Query { query: Query, has_level: bool },
    /// `istypep p, handle`
    IsType(OpaqueType),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    pub method: Method,
    pub geometry: Geometry,
    /// Only the halves convert. The other types get a texel's bits as they are.
    pub ty: ScalarType,
    pub integer_coordinates: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Base,
    Level,
    Gradient,
    /// `tld4`: one channel of four texels.
    Gather(Channel),
}

keywords! {
    pub enum Geometry {
        Line = "1d",
        Plane = "2d",
        Volume = "3d",
        Lines = "a1d",
        Planes = "a2d",
        Cube = "cube",
        Cubes = "acube",
    }

    pub enum Channel {
        Red = "r",
        Green = "g",
        Blue = "b",
        Alpha = "a",
    }

    pub enum Query {
        Width = "width",
        Height = "height",
        Depth = "depth",
        Layers = "array_size",
        Levels = "num_mipmap_levels",
        Samples = "num_samples",
        Normalized = "normalized_coords",
        Filter = "filter_mode",
        EdgeX = "addr_mode_0",
        EdgeY = "addr_mode_1",
        EdgeZ = "addr_mode_2",
        Layout = "memory_layout",
    }
}

impl Geometry {
    /// Whether the first coordinate chooses a layer.
    pub const fn is_layered(self) -> bool {
        matches!(self, Self::Lines | Self::Planes | Self::Cubes)
    }

    /// The number of coordinates, apart from the layer.
    pub const fn axes(self) -> usize {
        match self {
            Self::Line | Self::Lines => 1,
            Self::Plane | Self::Planes => 2,
            Self::Volume | Self::Cube | Self::Cubes => 3,
        }
    }

    pub const fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::Cubes)
    }
}

pub(super) fn decode(opcode: &str, modifiers: &mut Modifiers) -> Decoded<TextureOp> {
    match opcode {
        "tex" | "tld4" => read(opcode == "tld4", modifiers).map(TextureOp::Read),
        "txq" => {
            let (has_level, query) = (modifiers.flag("level"), query(modifiers)?);
            ensure(query != Query::Layout, "only a surface has a layout")?;
            ensure(!has_level || query.is_size(), "only a size depends on the level")?;
            Ok(TextureOp::Query { query, has_level })
        }
        "istypep" => modifiers.required().map(TextureOp::IsType),
        _ => Err(DecodeError::Opcode),
    }
}

impl Query {
    pub(super) const fn is_size(self) -> bool {
        matches!(self, Self::Width | Self::Height | Self::Depth)
    }
}

pub(super) fn query(modifiers: &mut Modifiers) -> Decoded<Query> {
    let of_opencl = ["channel_data_type", "channel_order", "force_unnormalized_coords"];
    ensure(!of_opencl.into_iter().any(|word| modifiers.contains(word)), "only OpenCL defines the answer")?;
    modifiers.one_of(&[B32])?;
    modifiers.required()
}

fn read(gathers: bool, modifiers: &mut Modifiers) -> Decoded<Read> {
    ensure(!modifiers.contains("2dms") && !modifiers.contains("a2dms"), "CUDA cannot make a multisample texture")?;
    let method = if gathers {
        Method::Gather(modifiers.required()?)
    } else if modifiers.flag("level") {
        Method::Level
    } else if modifiers.flag("grad") {
        Method::Gradient
    } else {
        modifiers.flag("base");
        Method::Base
    };
    let geometry: Geometry = modifiers.required()?;
    ensure(!gathers || geometry.axes() == 2 || geometry.is_cube(), "only a plane or a cube can be gathered from")?;
    let ty = modifiers.one_of(if gathers { &[U32, S32, F32] } else { &[U32, S32, F32, F16, F16x2] })?;
    modifiers.expect(if ty == F16x2 { "v2" } else { "v4" })?;
    let takes_integers = matches!(method, Method::Base | Method::Level) && !geometry.is_cube();
    let coordinates = modifiers.one_of(if takes_integers { &[S32, F32] } else { &[F32] })?;
    Ok(Read { method, geometry, ty, integer_coordinates: coordinates == S32 })
}
