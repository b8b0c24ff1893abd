//! What finalising each kind of descriptor checks, and the attributes that the library works out.
//!
//! Engine 0 lets MIOpen sum a gradient with atomics. Any other number stands for the engine whose results repeat, so
//! choices that were saved on NVIDIA's library still load. There are no knobs.

use std::ffi::CStr;

use super::plan::{self, Plan};
use super::{Descriptor, Value};
use crate::dnn::convolution::Direction;
use crate::prelude::*;

const REPEATABLE: i64 = 1;

impl Descriptor {
    /// An execution plan gives what is to be run.
    pub fn finalize(&mut self) -> Result<Option<Plan>> {
        let mut plan = None;
        match self.kind() {
            CUDNN_BACKEND_TENSOR_DESCRIPTOR => _ = plan::Operand::new(self)?,
            CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => _ = plan::geometry(self)?,
            CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => {
                ensure(!self.children(CUDNN_ATTR_OPERATIONGRAPH_OPS).is_empty())?
            }
            CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => _ = self.graph()?,
            CUDNN_BACKEND_ENGINE_DESCRIPTOR | CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => _ = self.plan()?,
            CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => _ = self.addresses()?,
            CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR => {
                if let Some(Value::Plain { bytes, .. }) = self.get(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION) {
                    let text = CStr::from_bytes_until_nul(bytes).map_or(&bytes[..], CStr::to_bytes);
                    *self = serde_json::from_slice(text).map_err(|_| Error::Declined("another library's plan"))?;
                }
                plan = Some(self.plan()?);
            }
            _ => plan::check_operation(self)?,
        }
        self.is_final = true;
        Ok(plan)
    }

    /// Of an engine, of its configuration, or of an execution plan.
    fn engine(&self) -> Result<&Self> {
        match self.kind() {
            CUDNN_BACKEND_ENGINE_DESCRIPTOR => Ok(self),
            CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => {
                self.child(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR)
            }
            _ => self.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)?.engine(),
        }
    }

    fn graph(&self) -> Result<&Self> {
        let kind = CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
        match self.kind() {
            CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => Ok(self),
            CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => self.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, kind),
            _ => self.engine()?.child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, kind),
        }
    }

    fn plan(&self) -> Result<Plan> {
        let index = self.engine()?.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64)?;
        ensure(index >= 0)?;
        let mut plan = Plan::new(self.graph()?)?;
        plan.convolution.may_vary = index < REPEATABLE && plan.convolution.direction != Direction::Forward;
        Ok(plan)
    }

    fn engine_count(&self) -> Result<i64> {
        let count = |plan: Plan| if plan.convolution.direction == Direction::Forward { 1 } else { 2 };
        Ok(Plan::new(self.graph()?).map_or(0, count))
    }

    fn configuration(&self, index: i64) -> Result<Self> {
        let graph = (CUDNN_ATTR_ENGINE_OPERATION_GRAPH, Value::Descriptors(vec![self.graph()?.clone()]));
        let index = (CUDNN_ATTR_ENGINE_GLOBAL_INDEX, Value::plain(CUDNN_TYPE_INT64, &[index]));
        let engine = Value::Descriptors(vec![Self::finished(CUDNN_BACKEND_ENGINE_DESCRIPTOR, [graph, index])]);
        Ok(Self::finished(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, [(CUDNN_ATTR_ENGINECFG_ENGINE, engine)]))
    }

    /// A variant pack's, by the tensor's identifier.
    pub fn addresses(&self) -> Result<Vec<(i64, usize)>> {
        let identifiers = self.numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64)?;
        let addresses = self.numbers(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR)?;
        ensure(self.kind() == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR && identifiers.len() == addresses.len())?;
        if !self.numbers(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_UNIQUE_IDS, CUDNN_TYPE_INT64)?.is_empty() {
            return Err(Error::unsupported("a variant pack that overrides shapes"));
        }
        Ok(identifiers.into_iter().zip(addresses.into_iter().map(|address| address as usize)).collect())
    }

    /// What the program gets when it asks for an attribute.
    pub fn answer(&self, name: cudnnBackendAttributeName_t) -> Result<Value> {
        ensure(self.is_final)?;
        let integer = |number| Value::plain(CUDNN_TYPE_INT64, &[number]);
        Ok(match name {
            CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT => integer(self.engine_count()?),
            CUDNN_ATTR_ENGINEHEUR_RESULTS => Value::Descriptors(
                (0..self.engine_count()?).map(|index| self.configuration(index)).collect::<Result<_>>()?,
            ),
            CUDNN_ATTR_ENGINE_KNOB_INFO
            | CUDNN_ATTR_ENGINE_LAYOUT_INFO
            | CUDNN_ATTR_ENGINECFG_KNOB_CHOICES
            | CUDNN_ATTR_ENGINECFG_INTERMEDIATE_INFO => Value::Descriptors(Vec::new()),
            CUDNN_ATTR_ENGINE_NUMERICAL_NOTE => {
                let note = self.plan()?.convolution.may_vary.then_some(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC.0.into());
                Value::plain(CUDNN_TYPE_NUMERICAL_NOTE, note.as_slice())
            }
            CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE => Value::plain(CUDNN_TYPE_BEHAVIOR_NOTE, &[]),
            CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED => Value::plain(CUDNN_TYPE_INT32, &[0]),
            CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE | CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE => {
                integer(self.plan()?.workspace as i64)
            }
            CUDNN_ATTR_EXECUTION_PLAN_COMPUTED_INTERMEDIATE_UIDS
            | CUDNN_ATTR_EXECUTION_PLAN_RUN_ONLY_INTERMEDIATE_UIDS => Value::plain(CUDNN_TYPE_INT64, &[]),
            CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION
            | CUDNN_ATTR_KERNEL_CACHE_JSON_REPRESENTATION
            | CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION => {
                let text = serde_json::to_string(self).map_err(|_| Error::Panicked)? + "\0";
                Value::Plain { ty: CUDNN_TYPE_CHAR.0, bytes: text.into_bytes() }
            }
            _ => match (self.get(name), name) {
                (Some(value), _) => value.clone(),
                (None, CUDNN_ATTR_TENSOR_IS_VIRTUAL | CUDNN_ATTR_TENSOR_IS_BY_VALUE) => {
                    Value::plain(CUDNN_TYPE_BOOLEAN, &[0])
                }
                (None, CUDNN_ATTR_TENSOR_VECTOR_COUNT) => integer(1),
                (None, _) => return Err(Error::InvalidValue),
            },
        })
    }
}
