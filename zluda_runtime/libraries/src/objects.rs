//! The descriptors that programs create, change and destroy. They are host records, and need no GPU.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::handles::Handles;
use crate::prelude::*;

/// A descriptor that a call is to change. One that it only reads is taken as a copy, which a graph can keep.
pub struct Shared<T>(pub Arc<Mutex<T>>);

impl<T: Clone> Shared<T> {
    pub fn get(&self) -> T {
        self.0.lock().clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut T)) -> Result {
        change(&mut self.0.lock());
        Ok(())
    }
}

pub trait Object: Clone + 'static {
    fn table() -> &'static Handles<Mutex<Self>>;

    fn create<H: From<usize>>(self, handle: Out<H>) -> Result {
        handle.give(Self::table().insert(Mutex::new(self)).into())
    }

    fn find(handle: usize) -> Result<Shared<Self>> {
        Self::table().get(handle).map(Shared).map_err(|_| Error::InvalidValue)
    }

    fn destroy(handle: impl Into<usize>) -> Result {
        match handle.into() {
            0 => Ok(()),
            handle => Self::table().remove(handle).map(drop).map_err(|_| Error::InvalidValue),
        }
    }

    /// For one that may hold an analysis, whose memory is given back once the GPU is idle.
    fn destroy_and_collect(handle: impl Into<usize>) -> Result {
        Self::destroy(handle).map(|()| crate::driver::give_back(rocm_libraries::sparse::collect))
    }
}

/// Gives a type its table, and lets entry points take it in place of these C handles.
macro_rules! object {
    ($object:ty: $($handle:ty),*) => {
        impl $crate::objects::Object for $object {
            fn table() -> &'static $crate::handles::Handles<parking_lot::Mutex<Self>> {
                static TABLE: $crate::handles::Handles<parking_lot::Mutex<$object>> = $crate::handles::Handles::new(16);
                &TABLE
            }
        }
        $(
            impl $crate::export::Parameter<$handle> for $crate::objects::Shared<$object> {
                unsafe fn take(handle: $handle) -> Result<Self> {
                    $crate::objects::Object::find(handle.0)
                }
            }

            impl $crate::export::Parameter<$handle> for $object {
                unsafe fn take(handle: $handle) -> Result<Self> {
                    <$object as $crate::objects::Object>::find(handle.0).map(|shared| shared.get())
                }
            }
        )*
    };
}

/// Refuses a number that is none of the header's enumerators.
macro_rules! known {
    ($($value:expr),*) => {
        $(ensure($value.name().is_some())?;)*
    };
}

/// Gives one function the names of several entry points.
macro_rules! also {
    ($($function:ident: $($name:ident)+;)*) => {
        $($(pub use $function as $name;)+)*
    };
}
