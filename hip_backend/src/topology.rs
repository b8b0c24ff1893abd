//! What the kernel's compute driver says about a GPU, and not every HIP passes on.

use std::fs;
use std::path::Path;

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

/// How many dies share the work of the GPU at a PCI domain, bus and device. It depends on the board, and on how that is
/// partitioned. A driver that does not say has no GPU with several.
pub fn dies(pci: [u32; 3]) -> u32 {
    dies_among(Path::new(NODES), pci)
}

fn dies_among(nodes: &Path, [domain, bus, device]: [u32; 3]) -> u32 {
    let of_node = |node: fs::DirEntry| {
        let text = fs::read_to_string(node.path().join("properties")).ok()?;
        let number = |name| text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
        // A board's partitions differ in the function's three bits, and are all of one size.
        let is_there = number("domain").unwrap_or(0) == domain && number("location_id")? >> 3 == bus << 5 | device;
        number("num_xcc").filter(|&dies| is_there && dies > 0)
    };
    fs::read_dir(nodes).into_iter().flatten().flatten().find_map(of_node).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_gpu_has_the_dies_of_its_own_node() {
        let nodes = tempfile::tempdir().unwrap();
        let properties = [
            "location_id 0\ndomain 0\n",
            "location_id 256\ndomain 0\nnum_xcc 6\n",
            "location_id 256\ndomain 1\nnum_xcc 8\n",
            "location_id 521\ndomain 0\nnum_xcc 2\n",
            "location_id 768\ndomain 0\n",
        ];
        for (number, text) in properties.into_iter().enumerate() {
            let node = nodes.path().join(number.to_string());
            fs::create_dir(&node).and_then(|()| fs::write(node.join("properties"), text)).unwrap();
        }
        let dies = [[0, 1, 0], [1, 1, 0], [0, 2, 1], [0, 3, 0], [0, 4, 0]].map(|pci| dies_among(nodes.path(), pci));
        assert_eq!(dies, [6, 8, 2, 1, 1]);
    }
}
