//! Finds a fault that ptxas 13.0 can leave in Hopper's machine code.
//!
//! `CS2R` takes 7 cycles to zero a pair of registers. If a predicated instruction then overwrites them, ptxas may wait
//! only for that one. Where the predicate is false, the next reader gets the old bits. The source is often
//! `flag ? &array[i] : nullptr`, followed by a test for null.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, ensure};

use crate::registers::name_of;
use crate::shell::{command, install_from_pypi};

const ZEROING_CYCLES: u64 = 7;

pub fn check(program: &Path) -> Result<()> {
    let packages = ["nvidia-cuda-cuobjdump==13.5.76", "nvidia-cuda-nvdisasm==13.5.76"];
    let tools = install_from_pypi("disassembler", &packages)?.join("nvidia/cu13/bin");
    let mut dump = command(tools.join("cuobjdump"));
    let mut dump =
        dump.env("NVDISASM_PATH", &tools).arg("-sass").arg(program).stdout(Stdio::piped()).spawn()?;
    let hazards =
        find(BufReader::new(dump.stdout.take().expect("it is piped")).lines().map_while(Result::ok));
    ensure!(dump.wait()?.success(), "cuobjdump can't read {}", program.display());
    ensure!(
        hazards.is_empty(),
        "these read a register too early, so reword their source:\n{}",
        hazards.join("\n")
    );
    println!("No sm_90 kernel in {} reads a zeroed register too early.", program.display());
    Ok(())
}

/// A register that is on its way to zero.
struct Zeroing {
    register: u32,
    cycles: u64,
    may_be_overwritten: bool,
}

/// In the listing, each instruction's line is followed by one with the upper half of its encoding.
fn find(mut listing: impl Iterator<Item = String>) -> Vec<String> {
    let (mut is_hopper, mut kernel, mut pending, mut hazards) =
        (false, String::new(), Vec::new(), Vec::new());
    while let Some(line) = listing.next() {
        if let Some((_, architecture)) = line.split_once("code for ") {
            is_hopper = architecture.starts_with("sm_90");
        } else if let Some((_, symbol)) = line.split_once("Function : ") {
            kernel = name_of(symbol).to_owned();
        } else if let Some((instruction, _)) = line.split_once(';').filter(|_| is_hopper) {
            if reads_too_early(instruction, &mut pending) {
                hazards
                    .push(format!("{kernel}: {}", Vec::from_iter(instruction.split_whitespace()).join(" ")));
            }
            let stall = listing.next().as_deref().and_then(stall_cycles).unwrap_or(ZEROING_CYCLES);
            pending.retain_mut(|zeroing| {
                zeroing.cycles += stall;
                zeroing.cycles < ZEROING_CYCLES
            });
        }
    }
    hazards
}

fn stall_cycles(upper_half: &str) -> Option<u64> {
    Some(u64::from_str_radix(upper_half.split_once("0x")?.1.get(..16)?, 16).ok()? >> 41 & 15)
}

fn reads_too_early(instruction: &str, pending: &mut Vec<Zeroing>) -> bool {
    let (first, others) = instruction.split_once(',').unwrap_or((instruction, ""));
    let is_read = |zeroing: &Zeroing| registers_in(others).any(|read| read == zeroing.register);
    let is_early = pending.iter().any(|zeroing| zeroing.may_be_overwritten && is_read(zeroing));
    // A first operand in brackets is an address to store to.
    let Some(written) = registers_in(first).next().filter(|_| !first.contains('[')) else { return is_early };
    let written =
        written..=written + u32::from(["CS2R", ".WIDE", ".64"].iter().any(|wide| first.contains(wide)));
    pending.retain_mut(|zeroing| {
        zeroing.may_be_overwritten |= written.contains(&zeroing.register);
        first.contains('@') || !written.contains(&zeroing.register)
    });
    if first.contains("CS2R") {
        pending.extend(written.map(|register| Zeroing { register, cycles: 0, may_be_overwritten: false }));
    }
    is_early
}

fn registers_in(operands: &str) -> impl Iterator<Item = u32> {
    operands.split(|c: char| !c.is_alphanumeric()).filter_map(|word| word.strip_prefix('R')?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hazards_in(architecture: &str, predicate: &str, first_stall: u64) -> Vec<String> {
        let overwrite = format!("{predicate} IMAD.WIDE.U32 R10, R96, 0xc0, R64");
        let code = [("CS2R R10, SRZ", first_stall), (&overwrite, 3), ("ISETP.NE.AND P3, PT, R10, RZ, PT", 4)];
        let lines = code.into_iter().flat_map(|(text, stall)| {
            [
                format!("  /*0010*/  {text} ;  /* 0x0000000000000000 */"),
                format!("  /* {:#018x} */", stall << 41),
            ]
        });
        find(
            [format!("code for {architecture}"), "Function : _ZN3runI5StoreEE".into()]
                .into_iter()
                .chain(lines),
        )
    }

    #[test]
    fn only_an_early_read_behind_a_predicated_write_counts() {
        assert_eq!(hazards_in("sm_90", "@P0", 3), ["Store: /*0010*/ ISETP.NE.AND P3, PT, R10, RZ, PT"]);
        assert!(hazards_in("sm_90", "@P0", 4).is_empty());
        assert!(hazards_in("sm_90", "", 2).is_empty());
        assert!(hazards_in("sm_75", "@P0", 2).is_empty());
    }
}
