//! Which of NVIDIA's libraries the loader is to leave to the program, whatever that imports.

use hip_backend::locate::Hip;
use library_manifest::{LIBRARIES, Library};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Libraries {
    /// Carmine's, unless they cannot serve the program and it has NVIDIA's
    #[default]
    Carmine,
    /// Its own copies if they can be found, which run through their PTX
    Program,
}

impl Libraries {
    pub fn kept(self, hip: Option<&Hip>) -> Vec<&'static str> {
        let is_installed = |needed| hip.is_some_and(|hip| hip.find(needed).is_some());
        let takes_ours = |library: &Library| self == Self::Carmine && library.runs_on.iter().copied().all(is_installed);
        LIBRARIES.into_iter().filter(|it| it.runs_through_ptx && !takes_ours(it)).map(Library::name).collect()
    }
}
