//! What the name of a library's file says.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileName<'a> {
    /// Without `lib` and the ending.
    pub name: &'a str,
    /// The number that would end its soname.
    pub release: Option<&'a str>,
}

impl<'a> FileName<'a> {
    /// Takes `libcublas.so.12.9.1.4`, `libcublas_static.a`, and `libcublas-1a2b3c4d.so.12` as wheels rename it.
    pub fn parse(file: &'a str) -> Option<Self> {
        let file = file.strip_prefix("lib")?;
        let (name, numbers) = match file.strip_suffix(".a") {
            Some(archive) => (archive.split("_static").next()?, ""),
            None => file.split_once(".so")?,
        };
        let is_hash = |part: &str| part.len() == 8 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        let name = name.rsplit_once('-').filter(|(_, last)| is_hash(last)).map_or(name, |(name, _)| name);
        // Up to CUDA 10.0, a soname and its symbols' version had the minor release too.
        let release = if numbers.starts_with(".10.0") { Some("10.0") } else { numbers.split('.').nth(1) };
        Some(Self { name, release })
    }

    /// Whether it names the other's release, or none.
    pub(crate) fn admits(self, other: FileName) -> bool {
        self.release.is_none() || self.release == other.release
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_a_library_gives_its_name_and_release() {
        let parts = |file| FileName::parse(file).map(|file| (file.name, file.release));
        assert_eq!(parts("libcublas.so.12.9.1.4"), Some(("cublas", Some("12"))));
        assert_eq!(parts("libcublas-1a2b3c4d.so.12"), Some(("cublas", Some("12"))));
        assert_eq!(parts("libnvidia-ml.so"), Some(("nvidia-ml", None)));
        assert_eq!(parts("libcufft_static_nocallback.a"), Some(("cufft", None)));
        assert_eq!(parts("cublas.so"), None);
    }
}
