const OLDEST: u32 = 75;

/// Each default architecture, and the one whose PTX it is assembled from. Making PTX is about half of a build, and an
/// architecture that shares another's skips that. A desktop GPU also runs the code of an earlier minor version.
const DEFAULT: [(u32, u32); 7] = [(75, 75), (80, 80), (87, 80), (90, 90), (100, 90), (110, 90), (120, 90)];
/// Orin and Thor, which are part of an ARM processor.
const JETSONS: [u32; 2] = [87, 110];

/// nvcc's flags for the default architectures that `is_known` to it, and for PTX that later GPUs can compile.
pub(crate) fn default_flags(is_for_arm: bool, is_known: impl Fn(u32) -> bool) -> Vec<String> {
    DEFAULT
        .into_iter()
        .filter(|(real, _)| is_known(*real) && (is_for_arm || !JETSONS.contains(real)))
        .map(|(real, ptx)| format!("-gencode=arch=compute_{ptx},code=sm_{real}"))
        .chain(["-gencode=arch=compute_90,code=compute_90".into()])
        .collect()
}

/// nvcc's flags for a list in CMake's form (`80;90-real`), or for compute capabilities (`8.6`). An empty list has none.
pub(crate) fn gencode_flags(list: &str) -> Result<Vec<String>, String> {
    let entries: Vec<_> = list.split([';', ',', ' ']).filter(|entry| !entry.is_empty()).collect();
    let mut flags = Vec::new();
    for (position, entry) in entries.iter().enumerate() {
        let (name, kind) = entry.split_once('-').unwrap_or((entry, ""));
        let name = name.trim_start_matches("sm_").replace('.', "");
        let number = name.trim_end_matches(['a', 'f']).parse::<u32>();
        if !number.is_ok_and(|number| number >= OLDEST) || !["", "real", "virtual"].contains(&kind) {
            return Err(format!(
                "`{entry}` in CUDAARCHS or CUDA_COMPUTE_CAP is not an architecture of {OLDEST} or later. \
                 Give numbers, such as `80;90`."
            ));
        }
        if kind != "virtual" {
            flags.push(format!("-gencode=arch=compute_{name},code=sm_{name}"));
        }
        if kind == "virtual" || (kind.is_empty() && position + 1 == entries.len()) {
            flags.push(format!("-gencode=arch=compute_{name},code=compute_{name}"));
        }
    }
    Ok(flags)
}

/// The same flag, unless it asks for the machine code of 9.0.
pub(crate) fn for_hopper(flag: &str) -> &str {
    if flag.ends_with("code=sm_90") { "-gencode=arch=compute_90a,code=sm_90a" } else { flag }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_has_what_the_toolkit_knows_and_the_processor_can_have() {
        let codes = |is_for_arm, newest| {
            let flags = default_flags(is_for_arm, |architecture| architecture <= newest);
            flags.iter().map(|flag| flag.rsplit('=').next().unwrap()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(codes(false, 90), "sm_75 sm_80 sm_90 compute_90");
        assert_eq!(codes(false, 121), "sm_75 sm_80 sm_90 sm_100 sm_120 compute_90");
        assert_eq!(codes(true, 90), "sm_75 sm_80 sm_87 sm_90 compute_90");
        assert_eq!(codes(true, 121), "sm_75 sm_80 sm_87 sm_90 sm_100 sm_110 sm_120 compute_90");
    }

    #[test]
    fn the_last_architecture_also_gets_ptx() {
        let expected = ["compute_80,code=sm_80", "compute_86,code=sm_86", "compute_86,code=compute_86"];
        assert_eq!(gencode_flags("80; 8.6").unwrap(), expected.map(|flag| format!("-gencode=arch={flag}")));
        assert_eq!(gencode_flags("90-real").unwrap(), ["-gencode=arch=compute_90,code=sm_90"]);
    }

    #[test]
    fn an_unusable_architecture_is_named() {
        for entry in ["70", "native", "90-fast"] {
            assert!(gencode_flags(entry).unwrap_err().contains(entry));
        }
    }
}
