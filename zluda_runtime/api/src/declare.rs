//! The macros that give the generated declarations their Rust form.
//!
//! Under test each also lists what Rust made of its declarations, for `header_check`.

use std::fmt;

/// Pointers to incomplete structs. They are numbers here, because a handle is looked up and never read through.
macro_rules! handles {
    ($($name:ident;)*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub usize);

        impl $name {
            pub const NULL: Self = Self(0);

            pub const fn is_null(self) -> bool {
                self.0 == 0
            }
        }

        impl From<usize> for $name {
            fn from(value: usize) -> Self {
                Self(value)
            }
        }

        impl From<$name> for usize {
            fn from(handle: $name) -> Self {
                handle.0
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }

        #[cfg(test)]
        number!($name: |handle| handle.0 as i64);
    )*};
}

macro_rules! aliases {
    ($($name:ident = $ty:ty;)*) => {
        $(pub type $name = $ty;)*

        #[cfg(test)]
        pub(crate) const ALIASES: &[(&str, &str)] = &[$((stringify!($name), stringify!($ty))),*];
    };
}

macro_rules! constants {
    ($($name:ident: $ty:ty = $value:expr;)*) => {
        $(pub const $name: $ty = $value;)*

        #[cfg(test)]
        pub(crate) fn constants() -> Vec<(&'static str, i64)> {
            vec![$((stringify!($name), $crate::header_check::Number::number($name))),*]
        }
    };
}

/// C enums. They are open newtypes, because a program may pass any number.
macro_rules! enums {
    ($($name:ident: $repr:ty { $($constant:ident = $value:literal,)* })*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $repr);

        $(pub const $constant: $name = $name($value);)*

        impl $name {
            /// Every enumerator, in the header's order.
            pub const ALL: &[(Self, &std::ffi::CStr)] = &[
                $(($constant, $crate::declare::c_str(concat!(stringify!($constant), "\0"))),)*
            ];

            /// The first enumerator with this value.
            pub fn name(self) -> Option<&'static str> {
                self.c_name()?.to_str().ok()
            }

            pub fn c_name(self) -> Option<&'static std::ffi::CStr> {
                Self::ALL.iter().find(|(value, _)| *value == self).map(|&(_, name)| name)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => write!(f, "{}({})", stringify!($name), self.0),
                }
            }
        }

        #[cfg(test)]
        number!($name: |value| value.0.into());
    )*
        #[cfg(test)]
        pub(crate) const ENUMERATORS: &[(&str, i64)] = &[$($((stringify!($constant), $constant.0 as i64),)*)*];
    };
}

/// A union does not know which of its members is set, so it shows none.
macro_rules! debug {
    (union $name:ident $fields:tt) => {
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("{..}")
            }
        }
    };
    (struct $name:ident { $($field:ident: $ty:ty,)* }) => {
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::declare::show_fields(f, &[$((stringify!($field), stringify!($ty), &self.$field)),*])
            }
        }
    };
}

/// Structs and unions. The default of each is all zeros, as C programs make them.
macro_rules! records {
    ($($(#[$attribute:meta])* $keyword:ident $name:ident { $($field:ident: $ty:ty,)* })*) => {$(
        #[repr(C)]
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        pub $keyword $name {
            $(pub $field: $ty,)*
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: every field is a number, a raw pointer, an optional function, or made of those.
                unsafe { std::mem::zeroed() }
            }
        }

        debug!($keyword $name { $($field: $ty,)* });
    )*
        #[cfg(test)]
        pub(crate) const RECORDS: &[$crate::header_check::Record] = &[$($crate::header_check::Record {
            name: stringify!($name),
            layout: std::alloc::Layout::new::<$name>(),
            fields: &[$((stringify!($field), stringify!($ty), std::mem::offset_of!($name, $field))),*],
        }),*];
    };
}

/// Includes the generated declarations of one API.
macro_rules! api {
    ($folder:literal) => {
        use std::ffi::{c_char, c_void};

        include!(concat!("generated/", $folder, "/types.rs"));
        include!(concat!("generated/", $folder, "/enums.rs"));
        include!(concat!("generated/", $folder, "/records.rs"));
    };
}

pub const fn c_str(terminated: &str) -> &std::ffi::CStr {
    match std::ffi::CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("an identifier holds no NUL"),
    }
}

/// Shows each field by its name, the name of its type and its value, apart from padding.
pub fn show_fields(f: &mut fmt::Formatter<'_>, fields: &[(&str, &str, &dyn fmt::Debug)]) -> fmt::Result {
    let mut separator = "";
    f.write_str("{")?;
    for (name, ty, value) in fields.iter().filter(|(name, ..)| !name.starts_with("reserved") && *name != "pad") {
        match ty.starts_with("CUdeviceptr") {
            true => write!(f, "{separator}{name}={value:#x?}")?,
            false => write!(f, "{separator}{name}={value:?}")?,
        }
        separator = ", ";
    }
    f.write_str("}")
}
