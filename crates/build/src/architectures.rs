/// Machine code for these, and PTX for the last, covers every GPU from Turing on.
const DEFAULT: &str = "75;80;90";
const OLDEST: u32 = 75;

/// nvcc's flags for a list in CMake's form (`80;90-real`), or for compute capabilities (`8.6`).
pub(crate) fn gencode_flags(list: Option<&str>) -> Result<Vec<String>, String> {
    let list = list.unwrap_or(DEFAULT);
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
    if flags.is_empty() { gencode_flags(None) } else { Ok(flags) }
}

#[cfg(test)]
mod tests {
    use super::gencode_flags;

    #[test]
    fn the_last_architecture_also_gets_ptx() {
        let expected = ["compute_80,code=sm_80", "compute_86,code=sm_86", "compute_86,code=compute_86"];
        assert_eq!(
            gencode_flags(Some("80; 8.6")).unwrap(),
            expected.map(|flag| format!("-gencode=arch={flag}"))
        );
        assert_eq!(gencode_flags(Some("90-real")).unwrap(), ["-gencode=arch=compute_90,code=sm_90"]);
    }

    #[test]
    fn an_unusable_architecture_is_named() {
        for entry in ["70", "native", "90-fast"] {
            assert!(gencode_flags(Some(entry)).unwrap_err().contains(entry));
        }
    }
}
