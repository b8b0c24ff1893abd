//! The macro that gives HIP's declarations their Rust form.

/// Declares a part of HIP. Every section is optional, and they come in this order.
///
/// A function returns `hipError_t` in C and `Result<()>` here. A field whose name starts with `_` is padding.
#[macro_export]
macro_rules! hip_api {
    (
        $(handles { $($handle:ident;)* })?
        $(aliases { $($alias:ident = $aliased:ty;)* })?
        $(constants { $($constant:ident: $constant_type:ty = $constant_value:expr;)* })?
        $(enums { $($enum:ident { $($enumerator:ident = $number:literal,)* })* })?
        $(records { $($record:ident { $($field:ident: $field_type:ty,)* })* })?
        $(functions { $(fn $function:ident($($parameter:ident: $type:ty),* $(,)?);)* })?
    ) => {
        $($(
            #[repr(transparent)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct $handle(pub usize);
        )*)?

        $($(pub type $alias = $aliased;)*)?

        $($(pub const $constant: $constant_type = $constant_value;)*)?

        $($(
            #[repr(transparent)]
            #[derive(Clone, Copy, Default, PartialEq, Eq)]
            pub struct $enum(pub u32);

            $(pub const $enumerator: $enum = $enum($number);)*

            impl std::fmt::Debug for $enum {
                #[allow(unreachable_patterns, reason = "a value may have two names")]
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    match self.0 {
                        $($number => f.write_str(stringify!($enumerator)),)*
                        other => write!(f, "{}({other})", stringify!($enum)),
                    }
                }
            }
        )*)?

        $($(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $record {
                $(pub $field: $field_type,)*
            }

            impl Default for $record {
                fn default() -> Self {
                    // SAFETY: every field is a number, a raw pointer, or made of those.
                    unsafe { std::mem::zeroed() }
                }
            }
        )*)?

        $($(
            /// # Safety
            /// The arguments must be what HIP documents for this function.
            #[allow(clippy::too_many_arguments, reason = "the signature is HIP's")]
            #[inline]
            pub unsafe fn $function($($parameter: $type),*) -> $crate::Result<()> {
                type Pointer = unsafe extern "C" fn($($type),*) -> $crate::raw::hipError_t;
                static POINTER: once_cell::sync::OnceCell<Pointer> = once_cell::sync::OnceCell::new();
                let function = stringify!($function);
                let _under_way = $crate::calls::Call::begin(function)?;
                // SAFETY: the type is the header's, and the caller vouches for the arguments.
                match unsafe { POINTER.get_or_try_init(|| $crate::runtime::resolve(function))?($($parameter),*) } {
                    $crate::raw::hipSuccess => Ok(()),
                    status => Err($crate::Error::Call { function, status }),
                }
            }
        )*)?
    };
}
