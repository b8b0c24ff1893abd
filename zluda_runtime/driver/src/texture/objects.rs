//! A context's texture and surface objects, and the table in which kernels find their descriptors.

use std::collections::VecDeque;

use cuda_api::*;
use hip_backend::memory::Buffer;
use parking_lot::Mutex;
use ptx_abi::texture::{Descriptor, PAGE_LENGTH};
use rustc_hash::FxHashMap;

use super::{Resource, Sampler};
use crate::context::Context;
use crate::error::{Error, Result};

const PAGE: usize = PAGE_LENGTH as usize;
const DESCRIPTOR_BYTES: usize = Descriptor::BYTES as usize;

/// What it was made from, to be given back.
#[derive(Clone, Copy)]
pub struct Object {
    pub resource: Resource,
    /// `None` for a surface.
    pub sampler: Option<Sampler>,
    pub view: Option<CUDA_RESOURCE_VIEW_DESC>,
}

/// Made when the first object is, or the first kernel that takes one is loaded.
#[derive(Default)]
pub struct Objects(Mutex<Option<Table>>);

struct Table {
    directory: Buffer,
    pages: Vec<Buffer>,
    live: FxHashMap<u64, Object>,
    free: VecDeque<u64>,
    /// Programs destroy an object straight after a launch, so a kernel may still be reading these.
    destroyed: Vec<u64>,
}

impl Context {
    pub fn descriptor_directory(&self) -> Result<u64> {
        self.with_table(|table| Ok(table.directory.address()))
    }

    pub fn create_object(&self, object: Object, descriptor: Descriptor) -> Result<u64> {
        self.driver.graphs.captures.forbid_side_effect()?;
        self.with_table(|table| {
            let handle = table.take_handle(self)?;
            let (page, offset) = (&table.pages[handle as usize / PAGE], handle as usize % PAGE * DESCRIPTOR_BYTES);
            page.write(self.private_stream(), offset, &descriptor.to_bytes())?;
            table.live.insert(handle, object);
            Ok(handle)
        })
    }

    fn with_table<T>(&self, body: impl FnOnce(&mut Table) -> Result<T>) -> Result<T> {
        let mut table = self.objects.0.lock();
        match &mut *table {
            Some(table) => body(table),
            None => body(table.insert(Table::new(self)?)),
        }
    }
}

impl Objects {
    pub fn get(&self, handle: u64, is_surface: bool) -> Result<Object> {
        let object = self.0.lock().as_ref().and_then(|table| table.live.get(&handle).copied());
        object.filter(|object| object.sampler.is_none() == is_surface).ok_or_else(|| Error::invalid("no such object"))
    }

    /// As in NVIDIA's driver, a handle that names nothing is no error.
    pub fn destroy(&self, handle: u64, is_surface: bool) {
        if let Some(table) = &mut *self.0.lock()
            && table.live.get(&handle).is_some_and(|object| object.sampler.is_none() == is_surface)
        {
            table.live.remove(&handle);
            table.destroyed.push(handle);
        }
    }
}

impl Table {
    fn new(context: &Context) -> Result<Self> {
        let page = context.device_memory(PAGE * DESCRIPTOR_BYTES, &[])?;
        let entries = page.address().to_le_bytes().repeat(PAGE);
        let directory = context.device_memory(entries.len(), &entries)?;
        let (live, destroyed) = Default::default();
        Ok(Self { directory, pages: vec![page], live, free: (1..PAGE as u64).collect(), destroyed })
    }

    fn take_handle(&mut self, context: &Context) -> Result<u64> {
        if self.free.is_empty() {
            // Reuse costs a wait for the device, so it is put off until it yields a page's worth.
            if self.destroyed.len() >= PAGE || self.pages.len() == PAGE {
                context.await_streams(None)?;
                self.free.extend(self.destroyed.drain(..));
            } else {
                self.add_page(context)?;
            }
        }
        self.free.pop_front().ok_or(Error::OutOfMemory)
    }

    fn add_page(&mut self, context: &Context) -> Result<()> {
        let (page, index) = (context.device_memory(PAGE * DESCRIPTOR_BYTES, &[])?, self.pages.len());
        self.directory.write(context.private_stream(), 8 * index, &page.address().to_le_bytes())?;
        self.pages.push(page);
        self.free.extend((index * PAGE) as u64..((index + 1) * PAGE) as u64);
        Ok(())
    }
}
