//! What the library says about itself.

use crate::prelude::*;

macro_rules! releases {
    ($($module:ident: $version:expr;)*) => {$(
        pub mod $module {
            use super::*;

            pub fn cusolverGetVersion(version: Out<i32>) -> Result {
                let [major, minor, patch] = $version;
                version.give(major * 1000 + minor * 100 + patch)
            }

            pub fn cusolverGetProperty(property: libraryPropertyType, value: Out<i32>) -> Result {
                value.give(crate::version::part(property, $version)?)
            }
        }
    )*};
}

releases! {
    v10: [10, 6, 0];
    v11: [11, 7, 5];
    newest: [12, 1, 0];
}
