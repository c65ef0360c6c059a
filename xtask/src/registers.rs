//! The registers and spills of each kernel, from what ptxas printed.

use std::collections::BTreeMap;

pub fn is_report(line: &str) -> bool {
    line.contains("ptxas info") || line.contains("bytes spill stores")
}

/// The most that any kernel of one name uses.
#[derive(Debug, Default, PartialEq)]
pub struct Usage {
    pub kernels: u32,
    pub registers: u32,
    pub spilled: u32,
}

pub fn usage_by_name(log: &str) -> BTreeMap<String, Usage> {
    let mut usage = BTreeMap::<_, Usage>::new();
    for report in log.split("Compiling entry function '").skip(1) {
        let number_before = |unit| report.split(unit).next()?.rsplit(' ').next()?.parse().ok();
        let entry = usage.entry(name_of(report.split('\'').next().unwrap_or_default()).into()).or_default();
        entry.kernels += 1;
        entry.registers = entry.registers.max(number_before(" registers").unwrap_or(0));
        entry.spilled = entry.spilled.max(number_before(" bytes spill stores").unwrap_or(0));
    }
    usage
}

/// A launch's name is its kernel's first template argument. So it is the first identifier that starts with a capital, as
/// namespaces and functions don't.
pub fn name_of(mangled: &str) -> &str {
    if mangled.starts_with("_ZN3cub") {
        return "CUB";
    }
    let mut rest = mangled;
    while let Some(at) = rest.find(|letter: char| letter.is_ascii_digit()) {
        let digits = rest[at..].bytes().take_while(u8::is_ascii_digit).count();
        let (before, len) = (&rest[..at], rest[at..at + digits].parse().unwrap_or(0));
        rest = &rest[at + digits..];
        // An identifier follows its length. Other numbers are back references, as in `S0_`, or values, as in `Lj256E`.
        if before.ends_with(['S', 'T']) || before.trim_end_matches(char::is_lowercase).ends_with('L') {
            continue;
        }
        let Some((identifier, after)) = rest.split_at_checked(len) else { break };
        if identifier.starts_with(char::is_uppercase) {
            return identifier;
        }
        rest = after;
    }
    "other"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_reported_under_its_name() {
        let log = "ptxas info : Compiling entry function \
            '_ZN8lanework7on_cuda6detail3runINS0_6vector9GatherIdsELj256ELj1EZNKS0_5Queue8for_eachIS4_EEv' for 'sm_90'\n\
            8 bytes stack frame, 12 bytes spill stores, 4 bytes spill loads\nptxas info : Used 40 registers, used 0";
        let expected = Usage { kernels: 1, registers: 40, spilled: 12 };
        assert_eq!(usage_by_name(log), BTreeMap::from([("GatherIds".to_owned(), expected)]));
        assert_eq!(name_of("_ZN8lanework7on_cuda6detail3runINS1_8HashKeysELj256ELj1EEv"), "HashKeys");
    }
}
