//! A descriptor as a bag of attributes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::prelude::*;

/// It has copies of the descriptors that it was given, so the program may destroy those.
#[derive(Clone, Serialize, Deserialize)]
pub struct Descriptor {
    kind: u32,
    attributes: BTreeMap<u32, Value>,
    pub is_final: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Value {
    Plain { ty: u32, bytes: Vec<u8> },
    Descriptors(Vec<Descriptor>),
}

impl Value {
    /// The bytes of one element in a program's array.
    pub fn element_size(ty: cudnnBackendAttributeType_t) -> usize {
        match ty {
            CUDNN_TYPE_BOOLEAN | CUDNN_TYPE_CHAR => 1,
            CUDNN_TYPE_INT64 | CUDNN_TYPE_DOUBLE => 8,
            CUDNN_TYPE_HANDLE | CUDNN_TYPE_VOID_PTR | CUDNN_TYPE_BACKEND_DESCRIPTOR => size_of::<usize>(),
            CUDNN_TYPE_FRACTION => size_of::<cudnnFraction_t>(),
            _ => size_of::<i32>(),
        }
    }

    pub fn plain(ty: cudnnBackendAttributeType_t, numbers: &[i64]) -> Self {
        let bytes = |number: &i64| number.to_le_bytes().into_iter().take(Self::element_size(ty));
        Self::Plain { ty: ty.0, bytes: numbers.iter().flat_map(bytes).collect() }
    }

    pub fn ty(&self) -> cudnnBackendAttributeType_t {
        match *self {
            Self::Plain { ty, .. } => cudnnBackendAttributeType_t(ty),
            Self::Descriptors(_) => CUDNN_TYPE_BACKEND_DESCRIPTOR,
        }
    }
}

impl Descriptor {
    pub fn new(kind: cudnnBackendDescriptorType_t) -> Self {
        Self { kind: kind.0, attributes: BTreeMap::new(), is_final: false }
    }

    /// One that the library hands out.
    pub fn finished<const N: usize>(
        kind: cudnnBackendDescriptorType_t,
        attributes: [(cudnnBackendAttributeName_t, Value); N],
    ) -> Self {
        Self { kind: kind.0, attributes: attributes.map(|(name, value)| (name.0, value)).into(), is_final: true }
    }

    pub fn kind(&self) -> cudnnBackendDescriptorType_t {
        cudnnBackendDescriptorType_t(self.kind)
    }

    /// Names that our headers lack are kept too, since programs may have been built with newer ones.
    pub fn set(&mut self, name: cudnnBackendAttributeName_t, value: Value) -> Result {
        ensure(!self.is_final)?;
        self.attributes.insert(name.0, value);
        Ok(())
    }

    pub fn get(&self, name: cudnnBackendAttributeName_t) -> Option<&Value> {
        self.attributes.get(&name.0)
    }

    /// The elements' bits. An attribute that was not set has none.
    pub fn numbers(&self, name: cudnnBackendAttributeName_t, ty: cudnnBackendAttributeType_t) -> Result<Vec<i64>> {
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | i64::from(byte));
        match self.get(name) {
            None => Ok(Vec::new()),
            Some(value @ Value::Plain { bytes, .. }) if value.ty() == ty => {
                Ok(bytes.chunks(Value::element_size(ty)).map(number).collect())
            }
            Some(_) => Err(Error::InvalidType),
        }
    }

    pub fn optional(&self, name: cudnnBackendAttributeName_t, ty: cudnnBackendAttributeType_t) -> Result<Option<i64>> {
        Ok(self.numbers(name, ty)?.first().copied())
    }

    pub fn number(&self, name: cudnnBackendAttributeName_t, ty: cudnnBackendAttributeType_t) -> Result<i64> {
        self.optional(name, ty)?.ok_or(Error::InvalidValue)
    }

    pub fn flag(&self, name: cudnnBackendAttributeName_t) -> Result<bool> {
        Ok(self.optional(name, CUDNN_TYPE_BOOLEAN)?.is_some_and(|flag| flag != 0))
    }

    /// It may have either precision.
    pub fn real(&self, name: cudnnBackendAttributeName_t, default: f64) -> Result<f64> {
        match self.optional(name, CUDNN_TYPE_FLOAT) {
            Ok(bits) => Ok(bits.map_or(default, |bits| f32::from_bits(bits as u32).into())),
            Err(_) => Ok(f64::from_bits(self.number(name, CUDNN_TYPE_DOUBLE)? as u64)),
        }
    }

    pub fn children(&self, name: cudnnBackendAttributeName_t) -> &[Self] {
        if let Some(Value::Descriptors(children)) = self.get(name) { children } else { &[] }
    }

    pub fn child(&self, name: cudnnBackendAttributeName_t, kind: cudnnBackendDescriptorType_t) -> Result<&Self> {
        self.children(name).first().filter(|child| child.kind() == kind).ok_or(Error::InvalidValue)
    }
}
