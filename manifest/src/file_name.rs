//! What the name of a library's file says.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileName<'a> {
    /// Without `lib` and the ending.
    pub name: &'a str,
    /// The numbers that would end its soname.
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
        Some(Self { name, release: release(name, numbers) })
    }

    /// Whether it names the other's release, or none.
    pub(crate) fn admits(self, other: FileName) -> bool {
        self.release.is_none() || self.release == other.release
    }
}

/// Up to CUDA 10.0, the sonames of the toolkit's libraries and their symbols' version had the minor release too.
fn release<'a>(name: &str, numbers: &'a str) -> Option<&'a str> {
    const TOOLKIT: [&str; 5] = ["cublas", "cufft", "curand", "cusolver", "cusparse"];
    let mut parts = numbers.split('.').skip(1);
    match (parts.next()?, parts.next()) {
        (major, Some(minor)) if TOOLKIT.contains(&name) && (major.len() == 1 || (major, minor) == ("10", "0")) => {
            numbers.get(1..=major.len() + 1 + minor.len())
        }
        (major, _) => Some(major),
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
        assert_eq!(parts("libcublas.so.10.2.2.89"), Some(("cublas", Some("10"))));
        assert_eq!(parts("libcublas.so.10.0.130"), Some(("cublas", Some("10.0"))));
        assert_eq!(parts("libcufft.so.9.2"), Some(("cufft", Some("9.2"))));
        assert_eq!(parts("libcudnn.so.9.2.0"), Some(("cudnn", Some("9"))));
        assert_eq!(parts("libnvidia-ml.so"), Some(("nvidia-ml", None)));
        assert_eq!(parts("libcufft_static_nocallback.a"), Some(("cufft", None)));
        assert_eq!(parts("cublas.so"), None);
    }
}
